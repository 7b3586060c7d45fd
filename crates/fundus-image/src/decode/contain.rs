//! Keeps a decoder's panic to the one file that caused it.

use std::cell::Cell;
use std::panic::{self, UnwindSafe};
use std::sync::Once;

thread_local! {
    static DECODING: Cell<bool> = const { Cell::new(false) };
}

/// The result of `work`, or `None` if it panics. Such a panic prints nothing; all others still go
/// to the hook that was set before.
pub(super) fn contain<T>(work: impl FnOnce() -> T + UnwindSafe) -> Option<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !DECODING.get() {
                earlier(panic);
            }
        }));
    });
    DECODING.set(true);
    let result = panic::catch_unwind(work);
    DECODING.set(false);
    result.ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_ends_only_the_work() {
        assert_eq!(contain(|| -> u8 { panic!("a decoder's fault") }), None);
        assert!(!DECODING.get());
        assert_eq!(contain(|| 1), Some(1));
    }
}
