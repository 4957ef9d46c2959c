//! The API error that an agent has stopped on.

use selfcycle_cycle::Time;

#[derive(Clone, Debug, PartialEq)]
pub struct ApiError {
    /// May hold secrets.
    pub text: String,
    pub at: Time,
    pub cause: ErrorCause,
    /// When the model last gave a real reply.
    pub last_reply_at: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorCause {
    /// The same request may work later, as after an overload or a broken connection.
    Passing,
    UsageLimit {
        resets_at: Time,
        after_reset: AfterReset,
    },
    /// Only a person can mend it, as with a bad key.
    Lasting,
}

/// What the agent will do once its usage limit has reset.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AfterReset {
    Continues,
    StaysIdle,
    /// A person has told the agent not to continue.
    Cancelled,
}

impl ApiError {
    pub fn limit_resets_at(&self) -> Option<Time> {
        match self.cause {
            ErrorCause::UsageLimit { resets_at, .. } => Some(resets_at),
            ErrorCause::Passing | ErrorCause::Lasting => None,
        }
    }
}
