//! `hosts`.

use clap::{Args, Subcommand};
use selfcycle_engine::Result;
use selfcycle_engine::api::{Api, calls};
use selfcycle_engine::hosts::configuring::HostCheck;
use serde_json::json;

use crate::output::{Exit, Output, or_dash, table, wrapped};

#[derive(Args)]
#[command(disable_help_subcommand = true)]
pub struct Hosts {
    #[command(subcommand)]
    change: Option<Change>,
}

#[derive(Subcommand)]
enum Change {
    /// Try a machine, and add it to the config if it answers
    Add {
        /// What to call it, as in `box` for `box/billing`
        name: String,
        /// What you would type after `ssh`, if that is not the name
        ssh: Option<String>,
        /// How its shell runs Selfcycle, if that is in no usual place
        #[arg(long, value_name = "CMD")]
        command: Option<String>,
    },
    /// Take a machine out of the config. Its agents go on as they are
    Remove {
        /// As `hosts` shows it
        name: String,
    },
}

impl Hosts {
    pub async fn run(self, api: &Api, output: Output) -> Result<Exit> {
        match self.change {
            None => {
                let hosts = api.call(calls::CheckHosts {}).await?;
                output.show(&json!({ "hosts": hosts }), || text(&hosts));
                return Ok(Exit::ok_if(hosts.iter().all(|host| host.problem.is_none())));
            }
            Some(Change::Add { name, ssh, command }) => {
                let ssh = ssh.unwrap_or(name.clone());
                let added = api.call(calls::AddHost { name, ssh, command }).await?;
                output.show(&json!({ "added": added }), || {
                    format!(
                        "Added {}, which has Selfcycle {}. `selfcycle list` shows its agents.",
                        added.name,
                        or_dash(added.version.as_ref())
                    )
                });
            }
            Some(Change::Remove { name }) => {
                api.call(calls::RemoveHost { name: name.clone() }).await?;
                output.show(&json!({ "removed": name }), || {
                    format!("Removed {name}. Its agents go on as they are.")
                });
            }
        }
        Ok(Exit::Ok)
    }
}

fn text(hosts: &[HostCheck]) -> String {
    if hosts.is_empty() {
        return "No hosts. `selfcycle hosts add NAME` adds a machine that you reach with `ssh NAME`.".into();
    }
    let row = |host: &HostCheck| {
        let status = if host.problem.is_none() {
            "answers"
        } else {
            "unreachable"
        };
        [
            host.name.clone(),
            host.ssh.clone(),
            or_dash(host.version.as_ref()),
            status.into(),
        ]
    };
    let mut lines = vec![table(
        ["HOST", "SSH", "VERSION", "STATUS"],
        hosts.iter().map(row),
    )];
    lines.extend(
        hosts
            .iter()
            .filter_map(|host| host.problem.as_deref().map(wrapped)),
    );
    lines.join("\n")
}
