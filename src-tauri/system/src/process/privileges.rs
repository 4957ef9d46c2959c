//! What the system lets a process do: its user, its groups and its confinement.

use std::collections::{BTreeMap, BTreeSet};

use nix::unistd::Uid;
use serde::{Deserialize, Serialize};

/// A field that the operating system lacks or hides is left at its default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Privileges {
    /// The effective user id.
    pub user: u32,
    /// `None` if the groups are not to be compared.
    pub groups: Option<BTreeSet<u32>>,
    /// The process can gain nothing through `sudo` or another setuid program. Landlock and seccomp
    /// sandboxes set this.
    pub no_new_privileges: bool,
    pub seccomp_filters: u32,
    /// Linux's bit sets: the capabilities that the process has, and the capabilities that it could
    /// ever gain.
    pub capabilities: u64,
    pub capability_bound: u64,
    /// AppArmor's or SELinux's label, or `sandbox` for a macOS sandbox. `None` if the process is
    /// unconfined.
    pub security_profile: Option<String>,
    /// The id of each namespace and of the root folder, keyed by the name that messages use.
    pub namespaces: BTreeMap<String, String>,
    /// The namespaces shared with the Selfcycle process that recorded them. Their ids hold only
    /// until `boot` changes.
    pub shared_namespaces: BTreeMap<String, String>,
    /// Changes when the machine or the container starts again.
    pub boot: String,
}

impl Privileges {
    /// What `self` allows that `old` did not, as words that can follow "came back". `None` if
    /// nothing is gained.
    pub fn beyond(&self, old: &Privileges) -> Option<String> {
        if self.user != old.user {
            return Some(format!(
                "as the user {}, not {}",
                user_name(self.user),
                user_name(old.user)
            ));
        }
        // Root needs no group for anything.
        if old.user != 0
            && let (Some(groups), Some(old_groups)) = (&self.groups, &old.groups)
            && let Some(group) = groups.difference(old_groups).next()
        {
            return Some(format!("in the group {group}, which it was not in"));
        }
        let mut old_namespaces: Vec<_> = old.namespaces.iter().collect();
        if self.boot == old.boot {
            old_namespaces.extend(&old.shared_namespaces);
        }
        let mut lost: Vec<_> = old_namespaces
            .into_iter()
            .filter(|(name, id)| self.namespaces.get(*name) != Some(id))
            .map(|(name, _)| name.as_str())
            .collect();
        let gains_capabilities = self.capabilities & !old.capabilities != 0
            || self.capability_bound & !old.capability_bound != 0;
        let leaves_profile =
            old.security_profile.is_some() && self.security_profile != old.security_profile;
        for (is_lost, restriction) in [
            (
                old.no_new_privileges && !self.no_new_privileges,
                "no new privileges",
            ),
            (self.seccomp_filters < old.seccomp_filters, "seccomp filter"),
            (gains_capabilities, "dropped capabilities"),
            (leaves_profile, "security profile"),
        ] {
            if is_lost {
                lost.push(restriction);
            }
        }
        (!lost.is_empty()).then(|| format!("outside a sandbox of its own ({})", lost.join(", ")))
    }

    /// A sandbox that `self` has and `old` had not, as words that can follow "came back".
    pub fn new_restriction(&self, old: &Privileges) -> Option<String> {
        let is_restricted = (self.no_new_privileges && !old.no_new_privileges)
            || self.seccomp_filters > old.seccomp_filters
            || (self.security_profile.is_some() && old.security_profile.is_none());
        is_restricted.then(|| "inside a sandbox that it was not in".into())
    }

    pub fn user_name(&self) -> String {
        user_name(self.user)
    }

    /// The restrictions that should still hold on a later day.
    ///
    /// A reboot renews the namespaces' ids, and may give the user new groups and the kernel new
    /// capabilities. So namespaces, groups and capabilities count only where they differ from an
    /// `ordinary` process's.
    pub fn apart_from(mut self, ordinary: &Privileges) -> Privileges {
        let is_shared = |name: &String, id: &mut String| ordinary.namespaces.get(name) == Some(id);
        self.shared_namespaces = self.namespaces.extract_if(.., is_shared).collect();
        let lacks_an_ordinary_group = match (&self.groups, &ordinary.groups) {
            (Some(groups), Some(ordinary_groups)) => !ordinary_groups.is_subset(groups),
            _ => false,
        };
        if !lacks_an_ordinary_group {
            self.groups = None;
        }
        self.capabilities |= !ordinary.capabilities;
        self.capability_bound |= !ordinary.capability_bound;
        self
    }
}

fn user_name(user: u32) -> String {
    super::login::account_of(Uid::from_raw(user)).map_or(user.to_string(), |account| account.name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn confined() -> Privileges {
        Privileges {
            user: 4242,
            groups: Some([10, 20].into()),
            no_new_privileges: true,
            seccomp_filters: 1,
            capabilities: 0b01,
            capability_bound: 0b11,
            security_profile: Some("agent (enforce)".into()),
            namespaces: [("net namespace".into(), "1".into())].into(),
            ..Privileges::default()
        }
    }

    #[test]
    fn each_way_of_gaining_power_is_named() {
        for (new, expected) in [
            (
                Privileges {
                    user: 0,
                    ..confined()
                },
                "as the user root, not 4242",
            ),
            (
                Privileges {
                    groups: Some([10, 30].into()),
                    ..confined()
                },
                "in the group 30",
            ),
            (
                Privileges {
                    no_new_privileges: false,
                    ..confined()
                },
                "(no new privileges)",
            ),
            (
                Privileges {
                    seccomp_filters: 0,
                    ..confined()
                },
                "(seccomp filter)",
            ),
            (
                Privileges {
                    capabilities: 0b10,
                    ..confined()
                },
                "(dropped capabilities)",
            ),
            (
                Privileges {
                    capability_bound: 0b111,
                    ..confined()
                },
                "(dropped capabilities)",
            ),
            (
                Privileges {
                    security_profile: None,
                    ..confined()
                },
                "(security profile)",
            ),
            (
                Privileges {
                    namespaces: BTreeMap::new(),
                    ..confined()
                },
                "(net namespace)",
            ),
        ] {
            let gain = new.beyond(&confined()).unwrap_or_default();
            assert!(gain.contains(expected), "{gain:?} should have {expected:?}");
        }
    }

    #[test]
    fn a_reboot_is_no_gain_and_leaving_a_namespace_of_its_own_still_is() {
        let rebooted = Privileges {
            groups: Some([10, 20, 30].into()),
            capability_bound: 0b111,
            namespaces: [("net namespace".into(), "2".into())].into(),
            boot: "next".into(),
            ..confined()
        };
        assert_eq!(rebooted.beyond(&confined().apart_from(&confined())), None);
        let outside = Privileges {
            boot: confined().boot,
            ..rebooted.clone()
        };
        assert!(
            outside
                .beyond(&confined().apart_from(&confined()))
                .is_some()
        );
        assert!(rebooted.beyond(&confined().apart_from(&rebooted)).is_some());
    }

    #[test]
    fn the_same_or_less_is_no_gain() {
        assert_eq!(confined().beyond(&confined()), None);
        let free = Privileges {
            user: 4242,
            groups: Some([10, 20, 30].into()),
            capabilities: 0b111,
            capability_bound: 0b111,
            ..Privileges::default()
        };
        assert_eq!(confined().beyond(&free), None);
    }
}
