//! Parallel work whose results arrive in order.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, TryRecvError};

/// Enough work in hand that one slow file does not idle the other threads.
const ITEMS_A_THREAD: usize = 4;

/// Runs `work` on the current pool and gives each result to `each`, in the items' order, on this
/// thread. Only a few results exist at a time, however many items there are.
pub(crate) fn in_order<Item: Send, Done: Send, Stop>(
    items: impl IntoIterator<Item = Item>,
    work: impl Fn(Item) -> Done + Sync,
    mut each: impl FnMut(Done) -> Result<(), Stop>,
) -> Result<(), Stop> {
    let window = ITEMS_A_THREAD * rayon::current_num_threads();
    let (mut items, work) = (items.into_iter(), &work);
    rayon::in_place_scope_fifo(|scope| {
        let mut pending = VecDeque::new();
        loop {
            for item in items.by_ref().take(window - pending.len()) {
                let (sender, receiver) = mpsc::channel();
                // Nobody listens once `each` has asked to stop.
                scope.spawn_fifo(move |_| drop(sender.send(work(item))));
                pending.push_back(receiver);
            }
            // A result that never comes is a panic, which the scope passes on.
            let Some(done) = pending.pop_front().and_then(wait) else { return Ok(()) };
            each(done)?;
        }
    })
}

/// On one of the pool's own threads, merely blocking could leave nobody to do the work.
fn wait<Done>(receiver: Receiver<Done>) -> Option<Done> {
    loop {
        match receiver.try_recv() {
            Err(TryRecvError::Empty) if rayon::yield_now() == Some(rayon::Yield::Executed) => {}
            Err(TryRecvError::Empty) => return receiver.recv().ok(),
            arrived => return arrived.ok(),
        }
    }
}
