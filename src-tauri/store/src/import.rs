//! Moving the files of the state folder's `agents/` into the journal.
//!
//! Before journal schema 5, each remembered agent was a file `<conversation>.json`, and each fact
//! about an agent or a pane was an empty file beside it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use selfcycle_system::paths::Paths;
use selfcycle_system::process::ProcessId;
use selfcycle_system::{Doing, clock};

use crate::Result;
use crate::identity::{Presence, Sighting};
use crate::journal::{Journal, Level, NewEvent};
use crate::known_agent::{AgentFlag, KnownAgent, RememberedAgent};

/// What an exemption's file holds once the journal has the exemption. The file itself stays for a
/// while, because an app that was running during the upgrade still obeys the file.
const IMPORTED: &str = "moved into the journal\n";

/// Takes the store's own view: any remembered agent may return.
struct AsStored;

impl Presence for AsStored {}

pub async fn agent_files(paths: &Paths, journal: &Journal) -> Result<()> {
    let folder = paths.state.join("agents");
    let Ok(listing) = std::fs::read_dir(&folder) else {
        return Ok(());
    };
    let files: Vec<PathBuf> = listing.flatten().map(|file| file.path()).collect();
    let with_extension = |extension: &'static str| {
        files
            .iter()
            .filter(move |file| file.extension().is_some_and(|actual| actual == extension))
    };

    // Exemptions go first, so that each agent below takes over the exemption of its pane.
    for file in with_extension("exempt") {
        import_exemption(journal, file).await?;
    }
    let mut records: Vec<_> = with_extension("json")
        .filter_map(|file| Some((file, read_record(file)?)))
        .collect();
    // Of several agents that have had one pane, the latest gets the exemption.
    records.sort_by_key(|(_, record)| std::cmp::Reverse(record.binding.started_at));
    for (file, record) in records {
        import_agent(journal, file, &record).await?;
        let _ = std::fs::remove_file(file);
    }
    for file in ["told", "given-up", "held-back"]
        .into_iter()
        .flat_map(with_extension)
    {
        let _ = std::fs::remove_file(file);
    }
    // Fails unless the folder is empty.
    let _ = std::fs::remove_dir(&folder);
    Ok(())
}

async fn import_exemption(journal: &Journal, file: &Path) -> Result<()> {
    let Ok(metadata) = file.metadata() else {
        return Ok(());
    };
    if metadata.len() == 0 {
        exempt_pane(
            journal,
            &file.file_stem().unwrap_or_default().to_string_lossy(),
        )
        .await?;
        std::fs::write(file, IMPORTED).doing(|| format!("write {}", file.display()))?;
    } else if clock::modified(file)
        .is_some_and(|imported| clock::now().since(imported) > Duration::from_hours(30 * 24))
    {
        let _ = std::fs::remove_file(file);
    }
    Ok(())
}

/// The pane's agent may be in the journal already, if an older app has made the exemption since.
async fn exempt_pane(journal: &Journal, pane_key: &str) -> Result<()> {
    let runs_in_pane = |agent: &KnownAgent| {
        agent.process.is_some_and(ProcessId::is_alive)
            && agent
                .address
                .as_ref()
                .is_some_and(|address| address.handle().key() == pane_key)
    };
    let Some(agent) = journal
        .remembered_agents()
        .await?
        .into_iter()
        .find(runs_in_pane)
    else {
        return journal.set_pane_exempt(pane_key, true).await;
    };
    let message = format!("{} is exempt from the rules", agent.name);
    let event = NewEvent::plain(Level::Info, &message).about_agent(&agent.id);
    journal.set_exempt(&agent.id, true, event).await
}

/// A file that does not parse is renamed and kept, so that it is reported only once.
fn read_record(file: &Path) -> Option<RememberedAgent> {
    let record = serde_json::from_slice(&std::fs::read(file).ok()?).ok();
    if record.is_none() && std::fs::rename(file, file.with_extension("damaged")).is_ok() {
        tracing::warn!(
            "{} is damaged, so its agent is not remembered",
            file.display()
        );
    }
    record
}

async fn import_agent(journal: &Journal, file: &Path, record: &RememberedAgent) -> Result<()> {
    let binding = &record.binding;
    if let Some(process) = binding.process
        && let Some(known) = journal.agent_with_process(process).await?
        && known.is_process_of(binding)
    {
        // An app that was running during the upgrade may have seen the agent change its conversation.
        let is_newer = clock::modified(file).is_some_and(|written| written > known.changed_at);
        if known.session_id == binding.session_id || !is_newer {
            return Ok(());
        }
    }
    let sighting = Sighting {
        binding,
        address: &record.address,
        server: record.server,
        record: Some(record),
        layout: None,
        redactor: None,
    };
    let agent = journal.see_agent(&sighting, &AsStored).await?;
    for (extension, flag) in [
        ("told", AgentFlag::CrashTold),
        ("given-up", AgentFlag::ReviveGivenUp),
        ("held-back", AgentFlag::HeldBackTold),
    ] {
        let flag_file = file.with_file_name(format!(
            "{}-{}.{extension}",
            binding.session_id, binding.started_at.0
        ));
        if agent.is_process_of(binding) && flag_file.exists() {
            journal.flag_agent(&agent, flag, &[]).await?;
        }
    }
    Ok(())
}
