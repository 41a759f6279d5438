//! What may name a key, an agent or another resource.

const MAX_NAME_CHARS: usize = 128;

/// No name holds `/`, which marks the people that an issuer vouches for.
pub fn is_name(text: &str) -> bool {
    text.chars().count() <= MAX_NAME_CHARS
        && text.starts_with(char::is_alphanumeric)
        && !text.ends_with(' ')
        && text.chars().all(|c| c.is_alphanumeric() || " ._-@+:'()".contains(c))
}
