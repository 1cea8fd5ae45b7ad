//! Bounded parallel work, for batches and for a pipeline's `forEach`.

use futures_util::StreamExt;

/// Works on a few items at a time, and gives the outcomes in the order of the items.
pub async fn map_concurrently<Item, Work: Future>(
    items: Vec<Item>,
    concurrency: Option<usize>,
    work: impl Fn(usize, Item) -> Work,
) -> Vec<Work::Output> {
    let numbered = |(index, item)| futures_util::future::join(std::future::ready(index), work(index, item));
    let all: Vec<_> = items.into_iter().enumerate().map(numbered).collect();
    let mut outcomes: Vec<_> =
        futures_util::stream::iter(all).buffer_unordered(concurrency.unwrap_or(5).clamp(1, 20)).collect().await;
    outcomes.sort_by_key(|(index, _)| *index);
    outcomes.into_iter().map(|(_, outcome)| outcome).collect()
}
