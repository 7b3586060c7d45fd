//! Takes a run's members to their ends: several at once on a card, and beside other processes.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::origin::Origins;
use super::{Error, Job, member};
use crate::Progress;

/// Takes the members that no other process holds, and then waits for the rest.
pub(super) fn train(job: &Job, origins: &Origins, mut members: Vec<usize>) -> Result<(), Error> {
    let at_once = match job.options.at_once {
        Some(asked) => members.len().min(asked.get()),
        None => (members.iter()).try_fold(members.len(), |most, &it| {
            member::room(job, it).map(|room| room.min(most))
        })?,
    };
    let mut has_said_so = false;
    loop {
        let queue = Mutex::new(members.into_iter());
        let work = |job: &Job| {
            let next = || queue.lock().expect("taking a number cannot panic").next();
            let mut held = Vec::new();
            while let Some(member) = next() {
                match job.folder.member(member).try_lock()? {
                    Some(_lock) => member::complete(job, member, origins)?,
                    None => held.push(member),
                }
            }
            Ok(held)
        };
        members = if at_once > 1 { side_by_side(job, at_once, work)? } else { work(job)? };
        let Some(first) = members.first() else { return Ok(()) };
        if !std::mem::replace(&mut has_said_so, true) {
            job.progress.note(&format!(
                "Another process is training member {}; waiting for it.",
                first + 1
            ));
        }
        job.go_on()?;
        std::thread::sleep(Duration::from_millis(250));
    }
}

/// Runs `work` on so many threads. If one fails, the others save their checkpoints and stop.
fn side_by_side(
    job: &Job,
    count: usize,
    work: impl Fn(&Job) -> Result<Vec<usize>, Error> + Sync,
) -> Result<Vec<usize>, Error> {
    let progress = Shared { all: job.progress, has_failed: AtomicBool::new(false) };
    let work = || {
        let outcome = work(&Job { progress: &progress, ..*job });
        outcome.inspect_err(|_| progress.has_failed.store(true, Ordering::Relaxed))
    };
    let mut outcomes: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..count).map(|_| scope.spawn(work)).collect();
        let ends = threads.into_iter().map(|thread| thread.join());
        ends.map(|end| end.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    });
    outcomes.sort_by_key(|outcome| matches!(outcome, Err(Error::Stopped)));
    Ok(outcomes.into_iter().collect::<Result<Vec<_>, _>>()?.concat())
}

/// One bar cannot follow several members, so only their lines are passed on.
struct Shared<'a> {
    all: &'a dyn Progress,
    has_failed: AtomicBool,
}

impl Progress for Shared<'_> {
    fn note(&self, message: &str) {
        self.all.note(message);
    }

    fn should_stop(&self) -> bool {
        self.all.should_stop() || self.has_failed.load(Ordering::Relaxed)
    }
}
