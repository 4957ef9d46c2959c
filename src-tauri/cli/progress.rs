//! `--wait`: showing progress on standard error until a cycle or a sweep has ended.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use selfcycle_engine::Result;
use selfcycle_engine::api::Api;
use selfcycle_engine::run::wait::Awaited;

use crate::output::Output;

/// How far a cycle or a sweep has got.
pub struct Step {
    pub text: String,
    /// For a sweep: how many agents it has finished with, and of how many.
    pub count: Option<(usize, usize)>,
}

/// Returns the final summary, or `None` if Ctrl-C ended the wait. `noun` is what we wait for.
pub async fn wait<Id: Awaited + Display>(
    api: &Api,
    id: &Id,
    noun: &str,
    output: Output,
    step_of: impl Fn(&Id::Summary) -> Step,
) -> Result<Option<Id::Summary>> {
    let bar = if output.json {
        ProgressBar::hidden()
    } else {
        ProgressBar::new_spinner()
    };
    bar.enable_steady_tick(Duration::from_millis(120));
    let on_progress = |summary: &Id::Summary| show(&bar, step_of(summary), output);
    tokio::select! {
        ended = api.wait(id, on_progress) => {
            bar.finish_and_clear();
            ended.map(Some)
        }
        _ = tokio::signal::ctrl_c() => {
            let _ = writeln!(io::stderr(), "\nThe {noun} goes on. To cancel it, run `selfcycle abort {id}`.");
            Ok(None)
        }
    }
}

fn show(bar: &ProgressBar, step: Step, output: Output) {
    // The bar is hidden where standard error is no terminal. A log then gets each step once.
    if bar.is_hidden() && !output.json && bar.message() != step.text {
        let _ = writeln!(io::stderr(), "{}", step.text);
    }
    if let Some((finished, total)) = step.count {
        bar.set_style(
            ProgressStyle::with_template("{bar:24} {wide_msg}").expect("a fixed template"),
        );
        bar.set_length(total as u64);
        bar.set_position(finished as u64);
    }
    bar.set_message(step.text);
}
