//! Credential-shaped strings, built at run time so that the sources hold none.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use fastrand::Rng;

const B62: &str = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/// Replaces each `‹alphabet length›` with random characters, and each `‹jwt›` with a token.
pub fn fill(template: &str, rng: &mut Rng) -> String {
    let mut parts = template.split('‹');
    let mut filled = parts.next().unwrap().to_owned();
    for part in parts {
        let (field, rest) = part.split_once('›').unwrap();
        filled += &match field.split_once(' ') {
            Some((alphabet, len)) => random(alphabet, len.parse().unwrap(), rng),
            None => URL_SAFE_NO_PAD.encode(r#"{"alg":"RS256","typ":"JWT"}"#) + &fill(".eyJ‹url 60›.‹url 86›", rng),
        };
        filled += rest;
    }
    filled
}

pub fn filled(templates: &[&str]) -> Vec<String> {
    let mut rng = Rng::with_seed(1);
    templates.iter().map(|template| fill(template, &mut rng)).collect()
}

fn random(alphabet: &str, len: usize, rng: &mut Rng) -> String {
    let alphabet = match alphabet {
        "digit" => B62[..10].to_owned(),
        "hex" => B62[..16].to_lowercase(),
        "b32" => [&B62[2..8], &B62[10..36]].concat(),
        "b36" => B62[..36].to_lowercase(),
        "letter" => B62[10..].to_owned(),
        "b62" => B62.to_owned(),
        "b64" => [B62, "+/"].concat(),
        "url" => [B62, "-_"].concat(),
        other => panic!("no alphabet {other}"),
    };
    (0..len).map(|_| char::from(alphabet.as_bytes()[rng.usize(..alphabet.len())])).collect()
}

/// The CRC-32 of `body` as six digits of base 62.
pub fn base62_crc(body: &str) -> String {
    let sum = crc32fast::hash(body.as_bytes()) as usize;
    (0..6).rev().map(|place| char::from(B62.as_bytes()[sum / 62_usize.pow(place) % 62])).collect()
}

pub fn in_tag_characters(text: &str) -> String {
    text.chars().map(|c| char::from_u32(0xE0000 + u32::from(c)).unwrap()).collect()
}
