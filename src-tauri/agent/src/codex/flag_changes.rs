//! Changing the flags of a launch, and comparing them with those of the new process.

use super::flags::{self, CommandLine, EFFORT, Flag};
use crate::adapter::FlagDifference;
use crate::change::Change;
use crate::words::listed;

/// An agent may add or drop these. Any other flag may let it do more.
const HARMLESS: &str = "--no-alt-screen --strict-config";
/// These may be given many times.
const REPEATED: &str = "--add-dir --disable --enable";

/// `args` are those of a launch.
pub fn apply(args: &[String], change: &Change) -> Result<Vec<String>, String> {
    let line = CommandLine::of(args);
    let mut flags = line.flags.clone();
    for word in &change.drop_args {
        let dropped = CommandLine::parse(std::slice::from_ref(word)).flags.pop();
        let dropped = dropped.ok_or(format!(
            "{word} is no flag; name one, as in --drop-arg=--search"
        ))?;
        flags.retain(|flag| {
            flag.name != dropped.name || (dropped.value.is_some() && *flag != dropped)
        });
    }
    let mut added = added_flags(change)?;
    added.extend(
        change
            .model
            .as_deref()
            .map(|model| Flag::new("--model", Some(model))),
    );
    // That flag would take the agent off its daemon, which is told of the effort instead.
    if line.has("--no-daemon") {
        added.extend(
            change
                .effort
                .as_deref()
                .map(|effort| Flag::setting(EFFORT, effort)),
        );
    }
    let stays_on_daemon = |flags: &[Flag]| {
        !flags
            .iter()
            .any(|flag| listed("--config --no-daemon --profile", &flag.name))
    };
    for new in added {
        let is_bypass = new.sets_permissions() && new.value.is_none();
        flags.retain(|old| {
            let is_replaced = old.subject() == new.subject() && !listed(REPEATED, &new.name);
            let is_overruled = is_bypass && old.sets_permissions();
            !is_replaced && !is_overruled
        });
        flags.push(new);
    }
    if stays_on_daemon(&line.flags) && !stays_on_daemon(&flags) {
        return Err(
            "that flag would take Codex off its daemon, which still has the thread open; put \
                    the setting in Codex's config.toml, and refresh"
                .into(),
        );
    }
    Ok(flags::resume_args(
        &args[0],
        flags,
        line.resumed_thread().unwrap_or_default(),
    ))
}

fn added_flags(change: &Change) -> Result<Vec<Flag>, String> {
    let line = CommandLine::parse(&change.add_args);
    if let Some(word) = line.words.first() {
        return Err(format!(
            "{word} would be read as a prompt; join it to its flag, as in --add-arg=--flag=VALUE"
        ));
    }
    let lasting = line.lasting_flags();
    match line.flags.iter().find(|flag| !lasting.contains(flag)) {
        Some(flag) => Err(format!(
            "{} cannot be added to a resume; leave it out",
            flag.name
        )),
        None => Ok(lasting),
    }
}

pub fn that_may_widen(change: &Change) -> Option<String> {
    let mut words = change.add_args.iter().chain(&change.drop_args);
    let word = words.find(|word| !listed(HARMLESS, word))?;
    Some(format!(
        "a change of {}",
        word.split('=').next().unwrap_or_default()
    ))
}

/// The first flag that only the `planned` arguments have, and the first that only the `actual` have.
fn differing(
    planned: &[String],
    actual: &[String],
    counts: impl Fn(&Flag) -> bool,
) -> (Option<Flag>, Option<Flag>) {
    let [planned, actual] = [planned, actual].map(|args| CommandLine::of(args).lasting_flags());
    let only_in = |flags: &[Flag], others: &[Flag]| {
        let mut flags = flags.iter();
        flags
            .find(|flag| counts(flag) && !others.contains(flag))
            .cloned()
    };
    (only_in(&planned, &actual), only_in(&actual, &planned))
}

fn in_words(missing: Option<Flag>, extra: Option<Flag>) -> Option<String> {
    let without = missing.map(|flag| format!("without its {}", flag.subject()));
    extra
        .map(|flag| format!("with another {}", flag.subject()))
        .or(without)
}

pub fn difference(planned: &[String], actual: &[String]) -> Option<FlagDifference> {
    let (missing, extra) = differing(planned, actual, |_| true);
    let ours = CommandLine::of(planned).flags;
    let overrides = |extra: &Flag| ours.iter().any(|flag| flag.subject() == extra.subject());
    Some(FlagDifference {
        overrides_ours: missing.is_some() || extra.as_ref().is_some_and(overrides),
        how: in_words(missing, extra)?,
    })
}

pub fn widening(planned: &[String], actual: &[String]) -> Option<String> {
    let grants = |flag: &Flag| {
        flag.sets_permissions() || listed("--add-dir --dangerously-bypass-hook-trust", &flag.name)
    };
    let (missing, extra) = differing(planned, actual, grants);
    in_words(missing, extra)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> Vec<String> {
        shlex::split(text).unwrap()
    }

    fn changed(command: &str, change: Change) -> Result<String, String> {
        apply(&words(command), &change).map(|args| args.join(" "))
    }

    #[test]
    fn an_added_flag_takes_the_place_of_its_namesake() {
        let change = Change {
            add_args: words("-s read-only --enable b"),
            drop_args: words("--search"),
            ..Change::default()
        };
        assert_eq!(
            changed(
                "codex --search --enable a --sandbox workspace-write resume ID",
                change
            )
            .unwrap(),
            "codex --enable a --sandbox read-only --enable b resume ID"
        );
    }

    #[test]
    fn no_change_takes_an_agent_off_its_daemon() {
        let effort = || Change {
            effort: Some("low".into()),
            ..Change::default()
        };
        assert_eq!(
            changed("codex resume ID", effort()).unwrap(),
            "codex resume ID"
        );
        assert_eq!(
            changed("codex --no-daemon resume ID", effort()).unwrap(),
            "codex --no-daemon --config model_reasoning_effort=\"low\" resume ID"
        );
        let setting = Change {
            add_args: words("-c a=1"),
            ..Change::default()
        };
        assert!(
            changed("codex resume ID", setting)
                .unwrap_err()
                .contains("off its daemon")
        );
    }

    #[test]
    fn a_wrapper_that_adds_a_permission_widens() {
        let planned = words("codex -s read-only resume ID");
        let widened = |actual| widening(&planned, &words(actual));
        assert_eq!(widened("codex --search -s read-only resume ID"), None);
        assert_eq!(
            widened("codex --yolo -s read-only resume ID").unwrap(),
            "with another --yolo"
        );
        assert_eq!(widened("codex resume ID").unwrap(), "without its --sandbox");
    }
}
