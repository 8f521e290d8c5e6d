//! What the planner asks of the API server, and what it needs to hear back.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;

use super::{Definition, JobView, Key, Meta, PodView};
use crate::api::{Run, RunRequestStatus, SingletonJobStatus};

#[derive(Clone, Debug)]
pub struct Call {
    pub key: Key,
    pub action: Action,
    pub(super) id: u64,
    /// The status as stored when the call was made: what people have already been told.
    pub(super) announced: Option<Arc<SingletonJobStatus>>,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// On AlreadyExists, the reply is the Job that has the name.
    CreateJob(Box<JobOrder>),
    /// A strict dry run.
    CheckJob(Box<JobOrder>),
    /// Conditional on the UID and version.
    WriteStatus {
        subject: Meta,
        status: Arc<SingletonJobStatus>,
    },
    /// Must be a consistent read. With [`PodScope::Name`], it also lists the Pods of the names `along`.
    ListPods {
        scope: PodScope,
        along: Vec<Key>,
    },
    RemoveFinalizer {
        job: Meta,
    },
    /// With `foreground`, the Job's Pods end even while our finalizer holds it.
    DeleteJob {
        job: Meta,
        foreground: bool,
    },
    /// Conditional on the UID and version.
    WriteRequestStatus {
        request: Meta,
        status: Box<RunRequestStatus>,
    },
    DeleteRequest {
        request: Meta,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum PodScope {
    /// The Pods of every SingletonJob that has had this name.
    Name,
    Lock(String),
}

/// Everything that a Job is made from.
#[derive(Clone, Debug)]
pub struct JobOrder {
    pub owner: Meta,
    pub definition: Arc<Definition>,
    pub run: Run,
    /// When a tick's run should have started.
    pub due: Option<Timestamp>,
    pub last_successful_tick: Option<Timestamp>,
    pub parameters: BTreeMap<String, String>,
    pub not_after: Timestamp,
}

/// A SingletonJob has at most one call in flight in each lane, and each lane backs off on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumCount, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Lane {
    Create,
    Check,
    Status,
    Pods,
    Finalizer,
    Delete,
    Request,
}

impl Action {
    pub fn lane(&self) -> Lane {
        match self {
            Self::CreateJob(_) => Lane::Create,
            Self::CheckJob(_) => Lane::Check,
            Self::WriteStatus { .. } => Lane::Status,
            Self::ListPods { .. } => Lane::Pods,
            Self::RemoveFinalizer { .. } => Lane::Finalizer,
            Self::DeleteJob { .. } => Lane::Delete,
            Self::WriteRequestStatus { .. } | Self::DeleteRequest { .. } => Lane::Request,
        }
    }
}

pub type Reply = Result<Success, Failure>;

#[derive(Clone, Debug)]
pub enum Success {
    Job(JobView),
    /// The new resourceVersion.
    Written(u64),
    Pods(Vec<PodView>),
    /// Also when there was nothing left to delete or patch.
    Done,
}

/// Only `Unknown` may have been applied.
#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr, thiserror::Error)]
#[strum(serialize_all = "snake_case")]
pub enum Failure {
    #[error("the object has changed since it was read")]
    Conflict,
    /// The request is malformed.
    #[error("{0}")]
    Invalid(String),
    /// A quota, a webhook or RBAC said no.
    #[error("{0}")]
    Refused(String),
    /// Nothing is wrong with the request; the moment was bad.
    #[error("{0}")]
    Busy(String),
    #[error("{0}")]
    Unknown(String),
}
