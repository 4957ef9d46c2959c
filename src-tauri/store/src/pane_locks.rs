//! The locks on a pane. They are shared by every `SELFCYCLE_HOME` of the user.

use std::fs::File;

use selfcycle_cycle::CycleMode;
use selfcycle_mux::Address;
use selfcycle_system::lock;
use selfcycle_system::paths::Paths;

/// Held from arming to the end by whoever owns the pane's cycle of this mode.
pub fn owner(
    paths: &Paths,
    pane: &Address,
    mode: CycleMode,
) -> selfcycle_system::Result<Option<File>> {
    lock::try_take(&paths.locks, &format!("{}.{mode}", pane.file_name()))
}

/// Held by the one cycle that is acting on the pane.
pub fn turn(paths: &Paths, pane: &Address) -> selfcycle_system::Result<Option<File>> {
    lock::try_take(&paths.locks, &format!("{}.turn", pane.file_name()))
}
