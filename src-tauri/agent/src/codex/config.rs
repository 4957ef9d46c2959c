//! Codex's configuration files, and the parts of them that a thread reads only as it loads.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use selfcycle_system::clock;
use selfcycle_system::process::Environment;
use serde_json::Value;

use super::flags::CommandLine;
use super::paths;
use super::settings::{READ_ONLY, WORKSPACE_WRITE};
use crate::binding::Binding;
use crate::json_cache::JsonCache;
use crate::life::{Setting, Startup, server_item};

static TOML_FILES: JsonCache = JsonCache::new(|bytes| toml::from_slice(bytes).ok());
static JSON_FILES: JsonCache = JsonCache::new(|bytes| serde_json::from_slice(bytes).ok());

/// Null for a missing file. The error names the file, and says what to do.
pub fn read(path: &Path) -> Result<Arc<Value>, String> {
    if !path.exists() {
        return Ok(Arc::default());
    }
    TOML_FILES.read(path).ok_or_else(|| {
        format!(
            "{} is not valid TOML, or cannot be read; mend that file",
            path.display()
        )
    })
}

pub fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

/// The folders that may have a `config.toml` and a `hooks.json` for this agent. Later folders win.
pub fn folders(env: &Environment, folder: &Path) -> Vec<PathBuf> {
    let in_project = paths::project_folders(folder)
        .into_iter()
        .map(|folder| folder.join(".codex"));
    let mut folders: Vec<_> = paths::home(env).into_iter().chain(in_project).collect();
    folders.dedup();
    folders
}

fn files_in(env: &Environment, args: &[String], folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> = folders(env, folder)
        .iter()
        .map(|folder| folder.join("config.toml"))
        .collect();
    if let (Some(profile), Some(home)) = (
        CommandLine::of(args).value_of("--profile"),
        paths::home(env),
    ) {
        files.insert(1, home.join(format!("{profile}.config.toml")));
    }
    files
}

pub fn files(binding: &Binding) -> Vec<PathBuf> {
    files_in(&binding.env, &binding.args, &binding.cwd)
}

/// The enabled entries of one table, such as `mcp_servers`, by their names.
pub fn enabled(binding: &Binding, table: &str) -> Result<BTreeMap<String, Value>, String> {
    let mut merged = BTreeMap::<String, Value>::new();
    for file in files(binding) {
        for (name, fields) in entries(&read(&file)?[table]) {
            for (field, value) in entries(fields) {
                merged.entry(name.clone()).or_default()[field] = value.clone();
            }
        }
    }
    merged.retain(|_, fields| fields["enabled"] != false);
    Ok(merged)
}

/// The provider that a new thread of this agent would get.
pub fn model_provider(binding: &Binding) -> String {
    const KEY: &str = "model_provider";
    let line = CommandLine::of(&binding.args);
    let given = line.flags.iter().rfind(|flag| flag.subject() == KEY);
    let given = given.and_then(|flag| {
        Some(
            flag.value
                .as_ref()?
                .split_once('=')?
                .1
                .trim_matches([' ', '"', '\'']),
        )
    });
    let configured = |key: &str| {
        let mut files = files(binding).into_iter().rev();
        files.find_map(|file| Some(read(&file).ok()?[key].as_str()?.to_owned()))
    };
    let chosen = if line.has("--oss") {
        line.value_of("--local-provider")
            .map(String::from)
            .or_else(|| configured("oss_provider"))
    } else {
        given.map(String::from).or_else(|| configured(KEY))
    };
    chosen.unwrap_or("openai".into())
}

pub fn may_default_to_wider_sandbox(binding: &Binding) -> bool {
    let system = PathBuf::from("/etc/codex/config.toml");
    files(binding).into_iter().chain([system]).any(|file| {
        read(&file).is_ok_and(|config| {
            let sandbox = config["sandbox_mode"].as_str().unwrap_or(READ_ONLY);
            ![READ_ONLY, WORKSPACE_WRITE].contains(&sandbox)
                || !config["default_permissions"].is_null()
        })
    })
}

pub fn secret_sources(env: &Environment, args: &[String]) -> Vec<Arc<Value>> {
    let folder = Path::new(env.get("PWD").map_or("/", String::as_str));
    let configs = files_in(env, args, folder)
        .into_iter()
        .filter_map(|file| TOML_FILES.read(&file));
    let login = paths::home(env).and_then(|home| JSON_FILES.read(&home.join("auth.json")));
    let line = CommandLine::of(args);
    let given = line.flags.iter().filter(|flag| flag.name == "--config");
    let given = given.filter_map(|flag| toml::from_str(flag.value.as_ref()?).ok().map(Arc::new));
    configs.chain(login).chain(given).collect()
}

/// The instructions and the hooks, each under the name that people see.
fn whole_files(binding: &Binding) -> Vec<(String, PathBuf)> {
    let home = paths::home(&binding.env);
    let with_instructions = home
        .as_deref()
        .into_iter()
        .chain(paths::project_folders(&binding.cwd));
    let instructions = with_instructions
        .flat_map(|folder| ["AGENTS.md", "AGENTS.override.md"].map(|name| folder.join(name)));
    let hooks = folders(&binding.env, &binding.cwd)
        .into_iter()
        .map(|folder| folder.join("hooks.json"));
    let shown = |file: PathBuf| {
        let name = file.strip_prefix(&binding.cwd).unwrap_or(&file);
        (name.display().to_string(), file)
    };
    instructions
        .chain(hooks)
        .filter(|file| file.is_file())
        .map(shown)
        .collect()
}

/// The folder with the installed versions of the plugin `NAME@MARKETPLACE`.
pub fn plugin_folder(env: &Environment, plugin: &str) -> Option<PathBuf> {
    let (name, marketplace) = plugin.split_once('@')?;
    Some(
        paths::home(env)?
            .join("plugins/cache")
            .join(marketplace)
            .join(name),
    )
}

fn plugin_item(plugin: &str) -> String {
    format!("the plugin {plugin}")
}

pub fn startup(binding: &Binding) -> Result<Startup, String> {
    let mut startup = Startup::new();
    for (name, mut server) in enabled(binding, "mcp_servers")? {
        // An approval that a person gives applies at once.
        if let Some(fields) = server.as_object_mut() {
            fields.remove("tools");
        }
        server.sort_all_objects();
        startup.insert(server_item(&name), Setting::of(server.to_string()));
    }
    for plugin in enabled(binding, "plugins")?.keys() {
        let versions =
            plugin_folder(&binding.env, plugin).and_then(|folder| folder.read_dir().ok());
        let versions = versions
            .into_iter()
            .flatten()
            .flatten()
            .map(|version| version.file_name());
        startup.insert(
            plugin_item(plugin),
            Setting::of(versions.max().unwrap_or_default().as_encoded_bytes()),
        );
    }
    for (name, file) in whole_files(binding) {
        startup.insert(name, Setting::of(std::fs::read(file).unwrap_or_default()));
    }
    Ok(startup)
}

/// The files and plugins that have been written since the agent started.
pub fn written_since_start(binding: &Binding) -> Vec<String> {
    let plugins = enabled(binding, "plugins").unwrap_or_default().into_keys();
    let plugins = plugins
        .filter_map(|plugin| Some((plugin_item(&plugin), plugin_folder(&binding.env, &plugin)?)));
    let items = whole_files(binding).into_iter().chain(plugins);
    items
        .filter(|(_, path)| clock::modified(path) > Some(binding.started_at))
        .map(|(name, _)| name)
        .collect()
}
