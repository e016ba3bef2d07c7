//! Spreads jobs over threads that each own their sessions.

use std::sync::Mutex;
use std::thread;

use anyhow::Result;

/// The results in the jobs' order. The calling thread is one of the workers, so one job starts no thread.
pub(in crate::model) fn spread<W: Send, J: Send, R: Send>(
    workers: &mut [W],
    jobs: Vec<J>,
    work: impl Fn(&mut W, J) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let needed = jobs.len().min(workers.len());
    let Some((own, others)) = workers[..needed].split_first_mut() else { return Ok(Vec::new()) };
    let queue = Mutex::new(jobs.into_iter().enumerate());
    let drain = |worker: &mut W| -> Vec<_> {
        std::iter::from_fn(|| queue.lock().ok()?.next()).map(|(index, job)| (index, work(worker, job))).collect()
    };
    let mut done = thread::scope(|scope| {
        let others: Vec<_> = others.iter_mut().map(|worker| scope.spawn(|| drain(worker))).collect();
        let mut done = drain(own);
        for other in others {
            done.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    });
    done.sort_unstable_by_key(|&(index, _)| index);
    done.into_iter().map(|(_, result)| result).collect()
}

/// Cuts `items` into runs whose cost stays within `budget`. An item that is over it runs alone.
pub(in crate::model) fn within_budget<T>(items: &[T], budget: usize, cost: impl Fn(&T) -> usize) -> Vec<&[T]> {
    let mut spent = items.first().map_or(0, &cost);
    let runs = items.chunk_by(|_, next| {
        let fits = spent + cost(next) <= budget;
        spent = cost(next) + if fits { spent } else { 0 };
        fits
    });
    runs.collect()
}
