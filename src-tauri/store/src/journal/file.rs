//! The journal as a file: opening it, migrating it, and setting a damaged journal aside.

use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use selfcycle_cycle::CycleState;
use selfcycle_system::lock;
use sqlx::SqlitePool;
use sqlx::migrate::Migrator;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};

use super::Journal;
use super::events::{Level, NewEvent};
use crate::error::{BUSY_TIMEOUT, Fault};
use crate::{Error, Result, mailbox};

static MIGRATOR: Migrator = sqlx::migrate!();

impl Journal {
    pub async fn open(path: &Path) -> Result<Journal> {
        if let Some(journal) = Journal::open_if_current(path).await {
            return Ok(journal);
        }
        let _setup_lock = setup_lock(path).await?;
        Journal::create_or_migrate(path)
            .await
            .map_err(cannot_open(path))
    }

    /// Like [`Journal::open`], but replaces a journal that is too damaged to open.
    /// In that case, also returns what to tell the person.
    pub async fn open_or_renew(path: &Path) -> Result<(Journal, Option<String>)> {
        if let Some(journal) = Journal::open_if_current(path).await {
            return Ok((journal, None));
        }
        let _setup_lock = setup_lock(path).await?;
        match Journal::create_or_migrate(path).await {
            Err(error) if Fault::of(&error) == Fault::Damaged => {
                let (journal, news) = Journal::renew(path).await?;
                Ok((journal, Some(news)))
            }
            opened => Ok((opened.map_err(cannot_open(path))?, None)),
        }
    }

    /// Reads the whole file. If the file is damaged, sets it aside and returns what to tell the
    /// person.
    pub async fn examine(&self) -> Result<Option<String>> {
        let check = sqlx::query_scalar::<_, String>("PRAGMA quick_check(1)");
        match check.fetch_one(&self.pool).await {
            Ok(verdict) if verdict == "ok" => return Ok(None),
            Err(error) if Fault::of(&error) != Fault::Damaged => return Err(error.into()),
            Ok(_) | Err(_) => {}
        }
        let _setup_lock = setup_lock(&self.path).await?;
        self.still_in_place()?;
        let (_, news) = Journal::renew(&self.path).await?;
        Ok(Some(news))
    }

    /// Fails if the file has been set aside or deleted. No other process would read what we wrote
    /// to it.
    pub fn still_in_place(&self) -> Result<()> {
        let is_same_file = self
            .path
            .metadata()
            .is_ok_and(|file| file.ino() == self.inode);
        if is_same_file {
            Ok(())
        } else {
            Err(Error::JournalReplaced)
        }
    }

    /// The usual case needs no setup lock, so a process that is stopped while it opens holds up
    /// nobody.
    async fn open_if_current(path: &Path) -> Option<Journal> {
        let inode = path.metadata().ok()?.ino();
        let pool = connect(SqliteConnectOptions::new().filename(path))
            .await
            .ok()?;
        let query = sqlx::query_scalar::<_, i64>("SELECT max(version) FROM _sqlx_migrations");
        let version = query.fetch_one(&pool).await.ok();
        let journal = Journal {
            pool,
            path: path.into(),
            inode,
        };
        let newest_version = MIGRATOR.iter().map(|migration| migration.version).max();
        if version == newest_version && journal.still_in_place().is_ok() {
            return Some(journal);
        }
        journal.close().await;
        None
    }

    /// The caller must hold the setup lock.
    async fn create_or_migrate(path: &Path) -> Result<Journal, sqlx::Error> {
        if !path.exists() {
            // SQLite gives its side files the same permissions.
            File::options()
                .append(true)
                .create(true)
                .mode(0o600)
                .open(path)?;
        }
        let pool = connect(
            SqliteConnectOptions::new()
                .filename(path)
                .journal_mode(SqliteJournalMode::Wal),
        )
        .await?;
        if let Err(error) = MIGRATOR.run(&pool).await {
            pool.close().await;
            return Err(error.into());
        }
        Ok(Journal {
            pool,
            path: path.into(),
            inode: path.metadata()?.ino(),
        })
    }

    async fn renew(path: &Path) -> Result<(Journal, String)> {
        let damaged = set_aside(path)
            .map_err(sqlx::Error::from)
            .map_err(cannot_open(path))?;
        let journal = Journal::create_or_migrate(path)
            .await
            .map_err(cannot_open(path))?;
        if let Err(error) = journal.rescue_agents(&damaged).await {
            tracing::warn!("no remembered agent could be read from the damaged journal: {error}");
        }
        let mut news = format!(
            "the journal was damaged, and is set aside as {}; a new one has begun, so arm again \
             whatever was holding",
            damaged.display()
        );
        // Only the journal knew which conversation each message was for.
        let dropped = mailbox::discard_all(&path.with_file_name(""));
        if !dropped.is_empty() {
            news += &format!(
                "; these messages were waiting, and are dropped: {}",
                dropped.join(", ")
            );
        }
        journal
            .log(
                None,
                NewEvent::plain(Level::Error, &news).notice_of(CycleState::Failed),
            )
            .await?;
        Ok((journal, news))
    }

    /// The power cut that damages a journal also loses agents, so their records are worth saving.
    async fn rescue_agents(&self, damaged: &Path) -> Result<(), sqlx::Error> {
        // Reads a copy, since SQLite may rewrite the files that it opens.
        let scratch = tempfile::tempdir_in(self.path.with_file_name(""))?;
        let copy = scratch.path().join("damaged.db");
        std::fs::copy(damaged, &copy)?;
        let _ = std::fs::copy(
            damaged.with_extension("db-wal"),
            copy.with_extension("db-wal"),
        );
        let mut connection = self.pool.acquire().await?;
        sqlx::query("ATTACH ? AS damaged")
            .bind(copy.to_string_lossy().into_owned())
            .execute(&mut *connection)
            .await?;
        let rescued = sqlx::query("INSERT OR IGNORE INTO agents SELECT * FROM damaged.agents")
            .execute(&mut *connection)
            .await;
        sqlx::query("DETACH damaged")
            .execute(&mut *connection)
            .await?;
        rescued.map(drop)
    }
}

async fn connect(options: SqliteConnectOptions) -> Result<SqlitePool, sqlx::Error> {
    // A journalled intent must survive a power cut, or recovery could act twice.
    let options = options
        .synchronous(SqliteSynchronous::Full)
        // On macOS, a plain `fsync` leaves the data in the drive's cache.
        .pragma("fullfsync", "ON")
        // Otherwise pruned text could still be read in the file.
        .pragma("secure_delete", "ON")
        .busy_timeout(BUSY_TIMEOUT);
    SqlitePoolOptions::new()
        .max_connections(1)
        .test_before_acquire(false)
        .acquire_timeout(2 * BUSY_TIMEOUT)
        .connect_with(options)
        .await
}

/// SQLite does not make a process wait while another switches to WAL or migrates, so we do.
async fn setup_lock(path: &Path) -> Result<File> {
    let take = async {
        let file = File::create(path.with_extension("setup-lock"))?;
        lock::wait_for(&file, BUSY_TIMEOUT).await?;
        Ok::<_, sqlx::Error>(file)
    };
    take.await.map_err(cannot_open(path))
}

fn cannot_open(path: &Path) -> impl FnOnce(sqlx::Error) -> Error {
    |source| Error::OpenJournal {
        path: path.into(),
        source,
    }
}

fn set_aside(path: &Path) -> io::Result<PathBuf> {
    let now = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%3f");
    let aside = path.with_extension(format!("damaged-{now}.db"));
    // The side files move first, so that SQLite never pairs them with the new journal.
    for extension in ["db-wal", "db-shm", "db"] {
        let file = path.with_extension(extension);
        if file.exists() {
            std::fs::rename(file, aside.with_extension(extension))?;
        }
    }
    Ok(aside)
}
