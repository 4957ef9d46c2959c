//! Named steps at which a test can stop a process, to kill it or race it exactly there.

use crate::paths::Paths;

/// While `<state>/pause/<name>` exists, writes this process's id to `<name>.reached` and waits.
/// With a folder `<state>/steps`, also stops at every step, until its file there is removed.
#[cfg(feature = "pause-points")]
pub async fn reach(paths: &Paths, name: &str) {
    let flag = paths.state.join("pause").join(name);
    if flag.exists() {
        let _ = std::fs::write(
            flag.with_extension("reached"),
            std::process::id().to_string(),
        );
    }
    let step = paths
        .state
        .join("steps")
        .join(format!("{name}.{}", std::process::id()));
    let _ = std::fs::write(&step, "");
    while flag.exists() || step.exists() {
        tokio::time::sleep(std::time::Duration::from_millis(5)).await;
    }
}

#[cfg(not(feature = "pause-points"))]
pub async fn reach(_: &Paths, _: &str) {}

/// Whether a test has asked us to be as blind to this program's environment as macOS can make us.
#[cfg(feature = "pause-points")]
pub fn hides_environment_of(program: &str) -> bool {
    std::env::var("SELFCYCLE_TEST_HIDDEN")
        .is_ok_and(|names| names.split(',').any(|name| name == program))
}
