//! URLs in flags.

use url::Url;

/// The URL of a server, with its port spelt out.
pub fn server(url: &str, default_port: u16) -> Option<Url> {
    let mut url: Url = url.parse().ok()?;
    url.set_port(url.port().or(Some(default_port))).ok().map(|()| url)
}

pub fn http_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("expected an http:// or https:// URL")
}
