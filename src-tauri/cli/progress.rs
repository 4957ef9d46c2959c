//! Waiting for a cycle, a sweep or an agent's work, with progress on standard error.

use std::fmt::Display;
use std::time::Duration;

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use selfcycle_engine::Result;
use selfcycle_engine::api::Api;
use selfcycle_engine::run::wait::Awaited;

use crate::output::{Exit, Output, tell};
use crate::time;

#[derive(Args, Clone, Copy)]
pub struct WaitFlags {
    /// Show progress until the end, and exit 0 only if all is done
    #[arg(long, group = "waits")]
    pub wait: bool,
    /// Stop waiting after this long, as in 90s or 10m, and exit 124. What was armed goes on
    #[arg(long, value_name = "TIME", value_parser = time::timeout, requires = "waits")]
    pub timeout: Option<Duration>,
}

/// How far a cycle or a sweep has got.
pub struct Step {
    pub text: String,
    /// For a sweep: how many agents it has finished with, and of how many.
    pub count: Option<(usize, usize)>,
}

/// Why a wait ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Over,
    TimedOut,
    Interrupted,
}

impl Ending {
    /// `otherwise` is the exit code for what was waited for.
    pub fn exit(self, otherwise: Exit) -> Exit {
        match self {
            Ending::TimedOut => Exit::TimedOut,
            Ending::Interrupted => Exit::Interrupted,
            Ending::Over => otherwise,
        }
    }
}

/// Returns the summary as it is when the wait ends. `logs_steps` prints each step once where
/// standard error is no terminal.
pub async fn wait<What: Awaited>(
    api: &Api,
    what: &mut What,
    timeout: Option<Duration>,
    output: Output,
    logs_steps: bool,
    step_of: impl Fn(&What::Summary) -> Step,
) -> Result<(What::Summary, Ending)> {
    let bar = if output.json {
        ProgressBar::hidden()
    } else {
        let style = ProgressStyle::with_template("{spinner} {wide_msg}");
        ProgressBar::new_spinner().with_style(style.expect("a fixed template"))
    };
    bar.enable_steady_tick(Duration::from_millis(120));
    let logs_steps = logs_steps && !output.json;
    let on_progress = |summary: &What::Summary| show(&bar, step_of(summary), logs_steps);
    let waited = tokio::select! {
        summary = api.wait(what, timeout, on_progress) => Some(summary),
        _ = tokio::signal::ctrl_c() => None,
    };
    bar.finish_and_clear();
    let Some(summary) = waited.transpose()? else {
        let latest = api.wait(what, Some(Duration::ZERO), |_| {}).await?;
        return Ok((latest, Ending::Interrupted));
    };
    let ending = if what.is_over(&summary) {
        Ending::Over
    } else {
        Ending::TimedOut
    };
    Ok((summary, ending))
}

/// `noun` is what we waited for. `id` is `None` if it is too late to abort that.
pub fn say_if_it_goes_on(ending: Ending, noun: &str, id: Option<&impl Display>) {
    let cause = match ending {
        Ending::Over => return,
        Ending::TimedOut => "The time is up. ",
        Ending::Interrupted => "\n",
    };
    let advice = id.map(|id| format!(" To cancel it, run `selfcycle abort {id}`."));
    tell(&format!(
        "{cause}The {noun} goes on.{}",
        advice.unwrap_or_default()
    ));
}

fn show(bar: &ProgressBar, step: Step, logs_steps: bool) {
    // The bar is hidden where standard error is no terminal.
    if logs_steps && bar.is_hidden() && bar.message() != step.text {
        tell(&step.text);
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
