//! Named steps at which a test can stop a process, to kill or race the process at that step.

use crate::paths::Paths;

/// While `<state>/pause/<name>` exists, writes this process's id to `<name>.reached` and waits.
/// With a folder `<state>/steps`, also stops at every step, until the test removes that step's
/// file.
#[cfg(feature = "pause-points")]
pub async fn reach(paths: &Paths, name: &str) {
    let _ = LAST_PATHS.set(paths.clone());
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

#[cfg(feature = "pause-points")]
static LAST_PATHS: std::sync::OnceLock<Paths> = std::sync::OnceLock::new();

/// For a multiplexer's code, which knows no state folder. Uses the folder of an earlier [`reach`].
#[cfg(feature = "pause-points")]
pub async fn reach_after_another(name: &str) {
    if let Some(paths) = LAST_PATHS.get() {
        reach(paths, name).await;
    }
}

#[cfg(not(feature = "pause-points"))]
pub async fn reach_after_another(_: &str) {}

/// Whether a test wants this program's environment to be unreadable, as it can be on macOS.
#[cfg(feature = "pause-points")]
pub fn hides_environment_of(program: &str) -> bool {
    std::env::var("SELFCYCLE_TEST_HIDDEN")
        .is_ok_and(|names| names.split(',').any(|name| name == program))
}
