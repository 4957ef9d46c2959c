//! What cmux's wrappers around agents have in common. Each adds cmux's hooks to its agent's flags.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use selfcycle_system::process::Environment;

use crate::binding::Launch;

pub const GIVEN_ARGS: &str = "CMUX_AGENT_LAUNCH_ARGV_B64";

/// The arguments that the wrapper was given, before the wrapper added its own.
pub fn given_args(env: &Environment) -> Option<Vec<String>> {
    let given = BASE64_STANDARD.decode(env.get(GIVEN_ARGS)?).ok()?;
    let words = String::from_utf8_lossy(&given);
    Some(words.split_terminator('\0').map(String::from).collect())
}

/// The PATH on which the wrapper looks for the real program.
pub fn path_behind(env: &Environment) -> Option<String> {
    let folders = env
        .get("PATH")?
        .split(':')
        .filter(|folder| !is_in_wrapper_folder(Path::new(folder)));
    Some(folders.collect::<Vec<_>>().join(":"))
}

pub fn is_in_wrapper_folder(path: &Path) -> bool {
    path.ancestors().any(|folder| {
        folder.ends_with("cmux-cli-shims") || folder.ends_with("Contents/Resources/bin")
    })
}

/// Makes the wrapper of the agent called `name` start the launch's program. False if there is none.
pub fn route(launch: &mut Launch, name: &str) -> bool {
    let Some(wrapper) = wrapper(&launch.env, name) else {
        return false;
    };
    let custom_program = format!("CMUX_CUSTOM_{}_PATH", name.to_uppercase());
    let on_path = which::which_in(name, path_behind(&launch.env), &launch.cwd).ok();
    // The wrapper must start the program that we have checked, whatever cmux's setting names by now.
    if on_path.as_ref() == Some(&launch.program) {
        launch.env.remove(&custom_program);
    } else {
        let program = launch.program.to_string_lossy().into();
        launch.env.insert(custom_program, program);
    }
    launch.program = wrapper;
    true
}

/// The surface's own shim is in a temporary folder, so the app's bundled wrapper stands in if the shim
/// is gone.
fn wrapper(env: &Environment, name: &str) -> Option<PathBuf> {
    let cli = env.get("CMUX_BUNDLED_CLI_PATH").map(Path::new);
    let bundled = [format!("cmux-{name}-wrapper"), name.into()]
        .into_iter()
        .filter_map(|file| Some(cli?.with_file_name(file)));
    let shim = env.get(&format!("CMUX_{}_WRAPPER_SHIM", name.to_uppercase()));
    shim.map(PathBuf::from)
        .into_iter()
        .chain(bundled)
        .filter(|path| path.is_absolute())
        .find_map(|path| which::which(path).ok())
}
