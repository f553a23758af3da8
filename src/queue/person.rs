//! Puts the gate's questions to whoever follows a task.

use futures_util::future::BoxFuture;
use tokio::sync::oneshot;

use super::feed::QuestionTag;
use super::{Asked, Queue, TaskEvent};
use crate::agent::Event;
use crate::session::{Answer, Detail, Person, Question};
use crate::workspace::diff;

pub(super) struct Waiting {
    pub asked: Asked,
    pub reply: oneshot::Sender<Answer>,
}

pub(super) struct Remote {
    pub queue: Queue,
    pub task: String,
}

impl Person for Remote {
    fn ask(&self, question: Question) -> BoxFuture<'_, Answer> {
        Box::pin(async move {
            let Some((id, answer)) = self.put(question) else { return Answer::No(None) };
            let mut open = Open { remote: self, id, approved: false };
            let patience = self.queue.options().patience;
            let Ok(Ok(answer)) = tokio::time::timeout(patience, answer).await else {
                let message = format!("declined, as nobody answered in {} s", patience.as_secs());
                self.queue.publish(&self.task, TaskEvent::Run(Event::Notice { message }));
                return Answer::No(None);
            };
            open.approved = match &answer {
                Answer::Once | Answer::Always => true,
                Answer::Hunks(kept) => kept.contains(&true),
                Answer::No(_) => false,
            };
            answer
        })
    }

    fn is_remote(&self) -> bool {
        true
    }
}

impl Remote {
    fn put(&self, question: Question) -> Option<(u64, oneshot::Receiver<Answer>)> {
        let Question { title, detail, notes, always } = question;
        let (hunks, detail) = match detail {
            Detail::Diff(text) => (diff::hunks(&text).len(), text),
            Detail::Text(text) => (0, text),
        };
        let mut asked = Asked { id: 0, title, detail, hunks, notes, always };
        let mut state = self.queue.state();
        let event = |number| {
            asked.id = number;
            TaskEvent::Question { asked: asked.clone(), tag: QuestionTag::Question }
        };
        state.store.append(&self.task, event).ok()?;
        let (id, (reply, answer)) = (asked.id, oneshot::channel());
        state.running.get_mut(&self.task)?.waiting.push(Waiting { asked, reply });
        self.queue.0.changed.send_replace(());
        Some((id, answer))
    }
}

/// Closes a question however the wait ends, since an interrupt drops it.
struct Open<'a> {
    remote: &'a Remote,
    id: u64,
    approved: bool,
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        let Remote { queue, task } = self.remote;
        if let Some(running) = queue.state().running.get_mut(task) {
            running.waiting.retain(|waiting| waiting.asked.id != self.id);
        }
        queue.publish(task, TaskEvent::Answered { question: self.id, approved: self.approved });
    }
}
