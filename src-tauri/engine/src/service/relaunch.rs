//! Whether the service should relaunch now. A pure state machine.

use super::config_watch::ConfigNews;
use super::state::{RelaunchReason, ServiceStatus};

#[derive(Default)]
pub struct Relaunch {
    requested: Option<RelaunchReason>,
    config_has_changed: bool,
    /// The mistake in the config file.
    config_problem: Option<String>,
    /// Why the last relaunch did not happen.
    problem: Option<String>,
}

impl Relaunch {
    pub fn request(&mut self, reason: RelaunchReason) {
        self.requested = Some(reason);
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
    pub fn due(&self, blocker: Option<&str>) -> Option<RelaunchReason> {
        if blocker.is_some() { None } else { self.wish() }
    }

    /// The relaunch failed. Only a new request or another change of the config tries again.
    pub fn give_up(&mut self, problem: Option<String>) {
        self.requested = None;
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

    fn wish(&self) -> Option<RelaunchReason> {
        self.requested.or(self
            .config_has_changed
            .then_some(RelaunchReason::ConfigChanged))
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
            (vec![Changed], Some(RelaunchReason::ConfigChanged), None),
            (vec![Changed, Same], None, None),
            (vec![Changed, broken()], None, Some("line 2")),
            (
                vec![broken(), Changed],
                Some(RelaunchReason::ConfigChanged),
                None,
            ),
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
        relaunch.request(RelaunchReason::Requested);
        assert_eq!(relaunch.due(Some("a prompt")), None);
        assert_eq!(
            relaunch
                .status(Some("a prompt"))
                .relaunch_waits_for
                .as_deref(),
            Some("a prompt")
        );
        assert_eq!(relaunch.due(None), Some(RelaunchReason::Requested));
    }

    #[test]
    fn a_failed_relaunch_is_shown_and_not_tried_again_until_there_is_a_new_reason() {
        let mut relaunch = after(&[Changed]);
        relaunch.request(RelaunchReason::Requested);
        relaunch.give_up(Some("it does not start".into()));
        assert_eq!(relaunch.due(None), None);
        assert_eq!(
            relaunch.status(None).relaunch_problem.as_deref(),
            Some("it does not start")
        );
        relaunch.config_changed(Changed);
        assert_eq!(relaunch.due(None), Some(RelaunchReason::ConfigChanged));
        assert_eq!(relaunch.status(None), ServiceStatus::default());
    }
}
