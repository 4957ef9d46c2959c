//! The journal as a file: opening it, what can go wrong with it, and setting a damaged one aside.

use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use selfcycle_cycle::CycleState;
use selfcycle_system::redact::Redactor;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};

use super::{Journal, Level, NewEvent};
use crate::error::{BUSY_TIMEOUT, Fault};
use crate::{Error, Result};

/// Neither switching to WAL nor migrating waits for another process that is doing the same.
fn setup_lock(path: &Path) -> io::Result<File> {
    let lock = File::create(path.with_extension("setup-lock"))?;
    lock.lock().map(|()| lock)
}

fn opening(path: &Path) -> impl FnOnce(sqlx::Error) -> Error {
    |source| Error::OpenJournal {
        path: path.into(),
        source,
    }
}

impl Journal {
    pub async fn open(path: &Path) -> Result<Journal> {
        let open = async {
            let _setup = setup_lock(path)?;
            Journal::connect(path).await
        };
        open.await.map_err(opening(path))
    }

    /// Begins a new journal in place of one that is too damaged to open, and then returns what to tell the person.
    pub async fn open_or_renew(path: &Path) -> Result<(Journal, Option<String>)> {
        let _setup = setup_lock(path)
            .map_err(sqlx::Error::from)
            .map_err(opening(path))?;
        match Journal::connect(path).await {
            Err(error) if Fault::of(&error) == Fault::Damaged => Journal::renew(path)
                .await
                .map(|(journal, news)| (journal, Some(news))),
            opened => Ok((opened.map_err(opening(path))?, None)),
        }
    }

    /// Reads the whole file. If it is damaged, sets it aside and returns what to tell the person.
    pub async fn examine(&self) -> Result<Option<String>> {
        match sqlx::query_scalar::<_, String>("PRAGMA quick_check(1)")
            .fetch_one(&self.pool)
            .await
        {
            Ok(verdict) if verdict == "ok" => return Ok(None),
            Err(error) if Fault::of(&error) != Fault::Damaged => return Err(error.into()),
            Ok(_) | Err(_) => {}
        }
        let _setup = setup_lock(&self.path).map_err(sqlx::Error::from)?;
        self.still_in_place()?;
        Ok(Some(Journal::renew(&self.path).await?.1))
    }

    /// What is written to a journal that has been set aside or deleted, no other process will read.
    pub fn still_in_place(&self) -> Result<()> {
        let is_same = self
            .path
            .metadata()
            .is_ok_and(|file| file.ino() == self.inode);
        if is_same {
            Ok(())
        } else {
            Err(Error::JournalReplaced)
        }
    }

    async fn renew(path: &Path) -> Result<(Journal, String)> {
        let aside = set_aside(path)
            .map_err(sqlx::Error::from)
            .map_err(opening(path))?;
        let journal = Journal::connect(path).await.map_err(opening(path))?;
        let news = format!(
            "the journal was damaged, and is set aside as {}; a new one has begun, so arm again whatever was holding",
            aside.display()
        );
        journal
            .log(
                None,
                NewEvent::new(&Redactor::default(), Level::Error, &news)
                    .step(CycleState::Failed)
                    .notice(true),
            )
            .await?;
        Ok((journal, news))
    }

    async fn connect(path: &Path) -> Result<Journal, sqlx::Error> {
        if !path.exists() {
            // SQLite gives its side files the same permissions.
            File::options()
                .append(true)
                .create(true)
                .mode(0o600)
                .open(path)?;
        }
        let options = SqliteConnectOptions::new()
            .filename(path)
            .journal_mode(SqliteJournalMode::Wal)
            // An intent must survive a power cut, or recovery could act twice.
            .synchronous(SqliteSynchronous::Full)
            .busy_timeout(BUSY_TIMEOUT);
        let pool = SqlitePoolOptions::new()
            .max_connections(1)
            .test_before_acquire(false);
        let pool = pool
            .acquire_timeout(2 * BUSY_TIMEOUT)
            .connect_with(options)
            .await?;
        if let Err(error) = sqlx::migrate!().run(&pool).await {
            pool.close().await;
            return Err(error.into());
        }
        Ok(Journal {
            pool,
            path: path.into(),
            inode: path.metadata()?.ino(),
        })
    }
}

fn set_aside(path: &Path) -> io::Result<PathBuf> {
    let aside = path.with_extension(format!(
        "damaged-{}.db",
        jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%3f")
    ));
    // The side files first, so that they never meet the new journal.
    for extension in ["db-wal", "db-shm", "db"] {
        let file = path.with_extension(extension);
        if file.exists() {
            std::fs::rename(file, aside.with_extension(extension))?;
        }
    }
    Ok(aside)
}
