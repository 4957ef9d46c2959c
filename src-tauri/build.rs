//! Builds the UI, which Cargo would otherwise leave to the Tauri CLI.

fn main() {
    println!("cargo::rerun-if-changed=src-tauri/build.rs");
    #[cfg(feature = "desktop")]
    {
        for source in [
            "ui/src",
            "ui/index.html",
            "ui/package-lock.json",
            "ui/vite.config.js",
            "icons",
        ] {
            println!("cargo::rerun-if-changed={source}");
        }
        let changed = |file: &str| {
            std::fs::metadata(file)
                .and_then(|file| file.modified())
                .ok()
        };
        if changed("ui/node_modules/.package-lock.json") < changed("ui/package-lock.json") {
            npm(&["ci", "--ignore-scripts", "--include=dev"]);
        }
        npm(&["run", "build"]);
        tauri_build::build();
    }
}

#[cfg(feature = "desktop")]
fn npm(args: &[&str]) {
    let status = std::process::Command::new("npm")
        .args(args)
        .current_dir("ui")
        .status();
    let status = status
        .expect("the app needs Node and npm to build; install them, or pass --no-default-features");
    assert!(status.success(), "`npm {}` failed in ui/", args.join(" "));
}
