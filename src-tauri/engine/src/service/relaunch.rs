//! Whether the service should relaunch now. A pure state machine.

use super::config_watch::ConfigNews;
use super::state::ServiceStatus;

#[derive(Default)]
pub struct Relaunch {
    is_requested: bool,
    config_has_changed: bool,
    /// The mistake in the config file.
    config_problem: Option<String>,
    /// Why the last relaunch did not happen.
    problem: Option<String>,
}

/// Each sentence can follow "because".
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Reason {
    #[strum(to_string = "it was asked to")]
    Requested,
    #[strum(to_string = "its config changed")]
    ConfigChanged,
}

impl Relaunch {
    pub fn request(&mut self) {
        self.is_requested = true;
    }

    pub fn config_changed(&mut self, news: ConfigNews) {
        self.problem = None;
        self.config_has_changed = news == ConfigNews::Changed;
        self.config_problem = match news {
            ConfigNews::Broken(why) => Some(why),
            ConfigNews::Same | ConfigNews::Changed => None,
        };
    }

    /// Why to relaunch now. `blocker` is what the person is in the middle of, which a relaunch
    /// waits for.
    pub fn due(&self, blocker: Option<&str>) -> Option<Reason> {
        if blocker.is_some() { None } else { self.wish() }
    }

    /// The relaunch failed. Only a new request or another change of the config tries again.
    pub fn give_up(&mut self, problem: Option<String>) {
        self.is_requested = false;
        self.config_has_changed = false;
        self.problem = problem.or(self.problem.take());
    }

    pub fn status(&self, blocker: Option<&str>) -> ServiceStatus {
        ServiceStatus {
            config_problem: self.config_problem.clone(),
            relaunch_waits_for: self.wish().and(blocker).map(String::from),
            relaunch_problem: self.problem.clone(),
        }
    }

    fn wish(&self) -> Option<Reason> {
        if self.is_requested {
            Some(Reason::Requested)
        } else if self.config_has_changed {
            Some(Reason::ConfigChanged)
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::ConfigNews::{Broken, Changed, Same};
    use super::*;

    fn after(news: &[ConfigNews]) -> Relaunch {
        let mut relaunch = Relaunch::default();
        for news in news {
            relaunch.config_changed(news.clone());
        }
        relaunch
    }

    #[test]
    fn only_a_config_that_is_valid_and_different_relaunches() {
        let broken = || Broken("line 2".into());
        for (news, due, problem) in [
            (vec![], None, None),
            (vec![Changed], Some(Reason::ConfigChanged), None),
            (vec![Changed, Same], None, None),
            (vec![Changed, broken()], None, Some("line 2")),
            (vec![broken(), Changed], Some(Reason::ConfigChanged), None),
        ] {
            let relaunch = after(&news);
            assert_eq!(relaunch.due(None), due, "{news:?}");
            assert_eq!(
                relaunch.status(None).config_problem.as_deref(),
                problem,
                "{news:?}"
            );
        }
    }

    #[test]
    fn a_relaunch_waits_for_the_person_and_says_so() {
        let mut relaunch = Relaunch::default();
        assert_eq!(relaunch.status(Some("a prompt")).relaunch_waits_for, None);
        relaunch.request();
        assert_eq!(relaunch.due(Some("a prompt")), None);
        assert_eq!(
            relaunch
                .status(Some("a prompt"))
                .relaunch_waits_for
                .as_deref(),
            Some("a prompt")
        );
        assert_eq!(relaunch.due(None), Some(Reason::Requested));
    }

    #[test]
    fn a_failed_relaunch_is_shown_and_not_tried_again_until_there_is_a_new_reason() {
        let mut relaunch = after(&[Changed]);
        relaunch.request();
        relaunch.give_up(Some("it does not start".into()));
        assert_eq!(relaunch.due(None), None);
        assert_eq!(
            relaunch.status(None).relaunch_problem.as_deref(),
            Some("it does not start")
        );
        relaunch.config_changed(Changed);
        assert_eq!(relaunch.due(None), Some(Reason::ConfigChanged));
        assert_eq!(relaunch.status(None), ServiceStatus::default());
    }
}
