//! Locks and threads that carry on past a panic, so that the service can stop with an error, and work that runs ahead.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::thread::{self, Scope};

use anyhow::{Context, Result, anyhow};

/// A panic elsewhere stops the service, and until then the value is still worth reading.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` on a thread and hands its outcome to `then`, a panic included.
pub fn spawn<T>(
    name: &'static str,
    work: impl FnOnce() -> Result<T> + Send + 'static,
    then: impl FnOnce(Result<T>) + Send + 'static,
) -> Result<()> {
    let panicked = move |_| Err(anyhow!("the {name} thread panicked; please report this as a bug"));
    let run = move || then(catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(panicked));
    thread::Builder::new().name(name.into()).spawn(run).map(drop).context("cannot start a thread")
}

/// The same items, which another thread makes while the caller works on the earlier ones.
pub fn ahead<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    mut items: impl Iterator<Item = T> + Send + 'scope,
) -> impl Iterator<Item = T> {
    let (sender, made) = mpsc::channel();
    scope.spawn(move || items.try_for_each(|item| sender.send(item)).is_ok());
    made.into_iter()
}
