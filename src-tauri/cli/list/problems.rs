//! Saying why a list may be incomplete.

use selfcycle_engine::fleet::Fleet;

/// `problem` is one of the fleet's.
pub fn problem_line(fleet: &Fleet, problem: &str) -> String {
    if fleet
        .hosts
        .iter()
        .any(|host| host.problem.as_deref() == Some(problem))
    {
        return format!("{problem}.");
    }
    format!("Some panes may be missing: {problem}")
}
