//! One state folder, opened.

use selfcycle_system::log;
use selfcycle_system::paths::Paths;
use selfcycle_system::wake::Wake;

use crate::journal::{Journal, NewEvent};
use crate::{Error, Result, import};

#[derive(Clone)]
pub struct Store {
    pub paths: Paths,
    pub journal: Journal,
    /// What to tell the person, if opening the store had to set a damaged journal aside.
    pub renewal: Option<String>,
}

impl Store {
    pub async fn open(paths: Paths) -> Result<Store> {
        paths.create()?;
        log::write_to(paths.log());
        let (journal, renewal) = Journal::open_or_renew(&paths.journal()).await?;
        let store = Store {
            paths,
            journal,
            renewal,
        };
        store.import_agent_files().await;
        Ok(store)
    }

    /// Moves in any agents and exemptions that were stored as files. A failure leaves the files for
    /// the next try.
    pub async fn import_agent_files(&self) {
        if let Err(error) = import::agent_files(&self.paths, &self.journal).await {
            tracing::warn!("the remembered agents could not be moved into the journal: {error}");
        }
    }

    /// Fails if opening the store had to set a damaged journal aside.
    pub fn ensure_journal_intact(&self) -> Result<()> {
        match &self.renewal {
            Some(news) => Err(Error::JournalRenewed(news.clone())),
            None => Ok(()),
        }
    }

    /// Wakes whenever any process writes an event to the journal.
    pub fn changes(&self) -> Wake {
        Wake::new(&self.paths.log())
    }

    /// Logs an event that belongs to no cycle. If the journal fails, the text log still gets the
    /// message.
    pub async fn note(&self, event: NewEvent<'_>) {
        let message = event.message().to_owned();
        if let Err(error) = self.journal.log(None, event).await {
            tracing::error!("{message} ({error})");
        }
    }
}
