//! From SingletonJobs, their Jobs and the time to API calls. No I/O and no clock.
//!
//! One invariant carries the promises across a takeover: **the only Job that anyone may create for a
//! SingletonJob is the one that its stored record points to**, which is `ledger.starting`, or else the first tick
//! after the watermark. Every other decision, such as a skip, is stored before anything is created. So a new
//! holder knows the one create that its predecessor may have in flight, and starts that run or waits for it.

mod call;
mod definition;
mod dispatch;
mod draft;
mod lock;
pub mod manifest;
mod notice;
mod planner;
mod pod;
mod reads;
mod slot;
mod view;

use std::time::Duration;

pub use call::{Action, Call, Failure, JobOrder, Lane, PodScope, Reply, Success};
pub use definition::Definition;
pub use draft::requests::requested_times;
pub use notice::Notice;
pub use planner::{Change, Planner, Summary};
pub use pod::PodView;
pub use view::{JobState, JobView, Key, Kind, Meta, Object, RequestView, SubjectView};

/// How long after its `not-after` a create may still be stored: 34 s for the API server to finish what it
/// admitted, 10 s for API servers to disagree on the time, and some to spare for our estimate of it.
pub const GRACE: Duration = Duration::from_secs(50);
