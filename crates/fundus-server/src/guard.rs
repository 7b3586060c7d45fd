//! Who may ask.

use std::net::IpAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, header};
use subtle::ConstantTimeEq;

use crate::Error;
use crate::failure::Failure;

/// The shortest token that is accepted.
pub const TOKEN_LENGTH: usize = 16;

/// Whom the screening site serves: this machine's own users, or whoever has the token.
#[derive(Clone)]
pub struct Access {
    token: Option<String>,
}

impl Access {
    /// The access to a server on `address`. Any but a loopback address needs a token.
    pub fn new(address: IpAddr, token: Option<String>) -> Result<Self, Error> {
        let is_sound = |token: &str| {
            token.len() >= TOKEN_LENGTH && token.bytes().all(|byte| byte.is_ascii_graphic())
        };
        match &token {
            Some(token) if !is_sound(token) => Err(Error::WeakToken),
            None if !address.is_loopback() => Err(Error::TokenNeeded),
            _ => Ok(Self { token }),
        }
    }

    /// A site can point its own name at 127.0.0.1, and its page then counts as ours in every way
    /// but the `Host` header. It cannot know a token, so with one any name will do.
    pub(crate) fn check_host(&self, headers: &HeaderMap) -> Result<(), Failure> {
        let host = text(headers, header::HOST).and_then(|it| it.parse::<Authority>().ok());
        let is_local = host.is_some_and(|host| {
            let name = host.host().trim_matches(['[', ']']);
            name.eq_ignore_ascii_case("localhost")
                || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
        });
        if is_local || self.token.is_some() { Ok(()) } else { Err(Failure::ForeignHost) }
    }

    pub(crate) fn check_token(&self, headers: &HeaderMap) -> Result<(), Failure> {
        match &self.token {
            Some(token) if !bears(headers, token) => Err(Failure::Unauthorised),
            _ => Ok(()),
        }
    }
}

fn text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// Whether the request carries `token`. The time taken does not tell how near a guess was.
pub fn bears(headers: &HeaderMap, token: &str) -> bool {
    let given = text(headers, header::AUTHORIZATION).and_then(|value| value.split_once(' '));
    given.is_some_and(|(scheme, given)| {
        scheme.eq_ignore_ascii_case("bearer") && given.as_bytes().ct_eq(token.as_bytes()).into()
    })
}

/// Refuses what a browser sends for another site's page, except following a link to our page.
pub fn check_site(method: &Method, path: &str, headers: &HeaderMap) -> Result<(), Failure> {
    let follows_link =
        method == Method::GET && path == "/" && text(headers, "sec-fetch-dest") == Some("document");
    let is_ours = match (text(headers, "sec-fetch-site"), text(headers, header::ORIGIN)) {
        (Some(site), _) => matches!(site, "same-origin" | "none") || follows_link,
        // Browsers send no `Sec-Fetch-Site` over plain HTTP to another machine.
        (None, Some(origin)) => (origin.split_once("://").zip(text(headers, header::HOST)))
            .is_some_and(|((_, origin), host)| origin.eq_ignore_ascii_case(host)),
        (None, None) => true,
    };
    if is_ours { Ok(()) } else { Err(Failure::CrossSite) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_address_but_loopback_needs_a_sound_token() {
        let cases = [
            ("127.0.0.1", None, true),
            ("::1", None, true),
            ("0.0.0.0", None, false),
            ("::", None, false),
            ("192.0.2.7", None, false),
            ("192.0.2.7", Some("0123456789abcdef"), true),
            ("192.0.2.7", Some(""), false),
            ("127.0.0.1", Some("short"), false),
            ("127.0.0.1", Some("long enough, but spaced"), false),
        ];
        for (address, token, expected) in cases {
            let access = Access::new(address.parse().unwrap(), token.map(String::from));
            assert_eq!(access.is_ok(), expected, "{address} {token:?}");
        }
    }
}
