//! Where a process on this machine accepts connections.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::time::Duration;

use serde::{Deserialize, Serialize};

const LOCAL_HOSTS: [&str; 4] = ["127.0.0.1:", "localhost:", "[::1]:", "0.0.0.0:"];
/// A closed local port refuses at once. Only a server with a full backlog takes this long.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Endpoint {
    Port(u16),
    /// The path of a Unix socket.
    Socket(String),
}

impl Endpoint {
    /// The ports of this machine that the text names, as in `http://localhost:4000/v1`.
    pub fn ports_in(text: &str) -> impl Iterator<Item = u16> {
        let after_hosts = LOCAL_HOSTS
            .iter()
            .flat_map(move |host| text.split(host).skip(1));
        after_hosts.filter_map(|rest| {
            rest.split(|character: char| !character.is_ascii_digit())
                .next()?
                .parse()
                .ok()
        })
    }

    pub fn is_named_in(&self, text: &str) -> bool {
        match self {
            Endpoint::Port(port) => Endpoint::ports_in(text).any(|named| named == *port),
            Endpoint::Socket(path) => text.contains(path),
        }
    }

    pub fn port_is_open(port: u16) -> bool {
        let addresses: [SocketAddr; 2] = [
            (Ipv4Addr::LOCALHOST, port).into(),
            (Ipv6Addr::LOCALHOST, port).into(),
        ];
        addresses
            .iter()
            .any(|address| TcpStream::connect_timeout(address, CONNECT_TIMEOUT).is_ok())
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;
    use std::os::unix::net::UnixListener;

    use super::*;
    use crate::process::listening_on;

    #[test]
    fn only_a_whole_local_port_is_named() {
        for (text, expected) in [
            ("http://localhost:4000/v1", true),
            ("--proxy=127.0.0.1:4000", true),
            ("http://localhost:40001", false),
            ("https://example.com:4000", false),
        ] {
            assert_eq!(Endpoint::Port(4000).is_named_in(text), expected, "{text}");
        }
    }

    #[test]
    fn a_processs_own_port_and_socket_are_found() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        let _socket = UnixListener::bind(&path).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let found = listening_on(std::process::id() as i32);
        assert!(found.contains(&Endpoint::Port(port)), "{found:?}");
        assert!(
            found.contains(&Endpoint::Socket(path.display().to_string())),
            "{found:?}"
        );
        assert!(Endpoint::port_is_open(port));
    }
}
