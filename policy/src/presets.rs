//! Policies to start from. They are the files in `policy/presets/`.

use serde::Serialize;
use utoipa::ToSchema;

#[derive(Clone, Copy, Serialize, ToSchema)]
pub struct Preset {
    pub name: &'static str,
    /// The policy, in YAML.
    pub source: &'static str,
    /// Its cases for `cordon policy test`, in YAML.
    pub tests: &'static str,
}

macro_rules! presets {
    ($($name:literal),+) => {
        &[$(Preset {
            name: $name,
            source: include_str!(concat!("../presets/", $name, ".yaml")),
            tests: include_str!(concat!("../presets/", $name, ".test.yaml")),
        }),+]
    };
}

pub const PRESETS: &[Preset] = presets!("default", "payments", "coding-agent", "network-operations");
