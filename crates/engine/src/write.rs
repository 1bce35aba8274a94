//! The one way to write. A command that returns a value is committed before anyone is answered, and
//! one that returns an error is undone.

use std::marker::PhantomData;

use futures_util::future::BoxFuture;
use tokio::sync::oneshot;

use crate::{
    Engine, Error, StoreError,
    store::{Command, MOST_TRIES, Subject},
};

impl Engine {
    /// Once awaited, runs `command` inside the writer, and returns when what it wrote is durable.
    pub(crate) fn write<T, C: Command<T>>(&self, command: C) -> Write<'_, T, C> {
        Write { engine: self, command, subject: None, output: PhantomData }
    }
}

#[must_use]
pub(crate) struct Write<'a, T, C> {
    engine: &'a Engine,
    command: C,
    subject: Option<Subject>,
    output: PhantomData<fn() -> T>,
}

impl<T, C> Write<'_, T, C> {
    /// Names what the command will read, which changes nothing but the speed.
    pub fn about(self, subject: impl Into<Option<Subject>>) -> Self {
        Self { subject: subject.into(), ..self }
    }
}

impl<'a, T: Send + 'static, C: Command<T>> IntoFuture for Write<'a, T, C> {
    type Output = Result<T, Error>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { engine, command, subject, .. } = self;
        Box::pin(async move {
            let mut needs_own_transaction = false;
            for _ in 0..MOST_TRIES {
                let (try_alone, is_told_to) = oneshot::channel();
                // An unused sender must be dropped here, or the wait for it below would never end.
                let try_alone = (!needs_own_transaction).then_some(try_alone);
                let answer = engine.0.writer.submit(subject.clone(), try_alone, command.clone())?;
                match answer.await {
                    Ok(Err(Error::Outdated(Some(id)))) => engine.assess_again(id).await?,
                    Ok(answer) => return answer,
                    Err(_) => {
                        is_told_to.await.map_err(|_| StoreError::NotCommitted)?;
                        needs_own_transaction = true;
                    }
                }
            }
            Err(Error::Outdated(None))
        })
    }
}

#[cfg(test)]
mod tests;
