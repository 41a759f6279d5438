//! Sensitive values. Credentials are put together at run time, so that no scanner finds one in this repository.

pub const EMAIL: &str = "ana@example.test";
pub const OTHER_EMAIL: &str = "bo@example.test";
pub const PHONE: &str = "+44 20 7183 8750";
pub const CARD: &str = "4539 1488 0343 6467";
pub const IBAN: &str = "DE89 3704 0044 0532 0130 00";
pub const IP_ADDRESS: &str = "81.2.69.142";
pub const MASK: &str = "[REDACTED:API_KEY]";

pub fn api_key() -> String {
    ["ghp", &noise(36)].join("_")
}

pub fn jwt() -> String {
    ["eyJhbGciOiJIUzI1NiJ9", "eyJzdWIiOiJzdXBwb3J0In0", &noise(43)].join(".")
}

pub fn private_key() -> String {
    let fence = |edge| format!("-----{edge} PRIVATE KEY-----");
    [fence("BEGIN"), noise(64), fence("END")].join("\n")
}

pub fn password() -> String {
    noise(14)
}

/// Letters and digits that look random, and depend only on `length`.
fn noise(length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(length as u64);
    (0..length).map(|_| random.alphanumeric()).collect()
}
