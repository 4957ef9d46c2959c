//! Arguments and variables that are not UTF-8 reach a relaunched process unchanged.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use selfcycle_system::process::{os_text, own_environment};

/// Latin-1, a character that is cut short, and valid text that looks like the escape of the byte
/// 0xE9.
const AWKWARD: &[u8] = b"caf\xe9 \xe6\x97 \xf4\x8f\xbb\xa9";

/// Linux only, because macOS may hide the environment of its own `/bin/sh`.
#[cfg(target_os = "linux")]
#[test]
fn a_relaunched_child_gets_the_bytes_that_the_first_child_had() {
    use std::io::Read;
    use std::process::Stdio;

    use selfcycle_system::process::ProcessId;

    let script = r#"echo; read line; printf '%s|%s' "$0" "$VALUE""#;
    let mut first = Command::new("/bin/sh")
        .args(["-c", script])
        .arg(OsStr::from_bytes(AWKWARD))
        .env_clear()
        .env("VALUE", OsStr::from_bytes(AWKWARD))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    // The first byte of output shows that the shell has started.
    first.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let process = ProcessId::of(first.id() as i32).unwrap().process().unwrap();
    let invocation = process.invocation().unwrap();
    first.wait().unwrap();

    let second = Command::new("/bin/sh")
        .args(invocation.args[1..].iter().map(|arg| os_text::decode(arg)))
        .env_clear()
        .envs(os_text::decode_environment(&invocation.env))
        .output()
        .unwrap();
    assert_eq!(second.stdout, [b"\n", AWKWARD, b"|", AWKWARD].concat());
}

/// Runs itself again as a child that has the variable, since a test may not change its own
/// environment.
#[test]
fn our_own_environment_keeps_every_byte() {
    const IS_CHILD: &str = "SELFCYCLE_TEST_CHILD";
    let awkward = OsStr::from_bytes(AWKWARD);
    if std::env::var_os(IS_CHILD).is_some() {
        let env = own_environment();
        let variables: Vec<_> = os_text::decode_environment(&env).collect();
        assert!(variables.contains(&(awkward.into(), awkward.into())));
        return;
    }
    let child = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "our_own_environment_keeps_every_byte"])
        .env(IS_CHILD, "1")
        .env(awkward, awkward)
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&child.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}");
}
