use std::sync::Arc;

use futures_util::future::{join_all, poll_immediate};
use tokio::sync::{Notify, Semaphore};

use twokey_core::{ErrorCode, Problem};

use super::*;
use crate::{
    Clock, Database, Settings,
    model::{
        error::Answer,
        event::{Actor, EventKind},
    },
    store::{Keep, QUEUE_LENGTH},
};

async fn engine() -> (Engine, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let settings = Settings::new("http://localhost".parse().unwrap());
    let database = Database::sqlite_in(folder.path()).unwrap();
    (Engine::open(&database, settings, Clock::stopped()).await.unwrap(), folder)
}

/// Keeps the writer busy until the returned value is dropped, so that what is sent meanwhile shares a transaction.
async fn hold_up(engine: &Engine) -> impl Drop + use<> {
    let gate = Arc::new(Semaphore::new(1));
    let closed = gate.clone().acquire_owned().await.unwrap();
    let has_started = Arc::new(Notify::new());
    let tell = has_started.clone();
    let command = engine.write(move |_| {
        Box::pin(async move {
            tell.notify_one();
            drop(gate.acquire().await);
            Ok(())
        })
    });
    assert!(poll_immediate(command.into_future()).await.is_none());
    has_started.notified().await;
    closed
}

async fn in_one_transaction<F: Future>(
    engine: &Engine,
    commands: impl IntoIterator<Item = F>,
) -> Vec<F::Output> {
    let held = hold_up(engine).await;
    let mut answers = std::pin::pin!(join_all(commands));
    assert!(poll_immediate(&mut answers).await.is_none());
    drop(held);
    answers.await
}

#[tokio::test]
async fn a_failing_command_undoes_only_itself_and_leaves_no_gap() {
    let (engine, _folder) = &engine().await;
    let behaviours =
        ["succeeds", "fails", "refuses", "logs a refusal", "previews", "panics", "succeeds"];
    let commands = behaviours.map(|behaviour| async move {
        let command = engine.write(move |tx| {
            Box::pin(async move {
                let seq = tx.next_seq();
                tx.record(Actor::System, None, EventKind::SignedOut {});
                match behaviour {
                    "fails" => return Err(StoreError::NotCommitted.into()),
                    "refuses" => return Err(Problem::not_found("thing").into()),
                    "logs a refusal" => return Ok(Answer::Refused(Problem::not_found("thing"))),
                    "previews" => tx.keep(Keep::Nothing),
                    "panics" => panic!("on purpose"),
                    _ => {}
                }
                Ok(Answer::Done(seq))
            })
        });
        command.await?.into_result()
    });

    let answers = in_one_transaction(engine, commands).await;

    assert!(matches!(
        answers[..],
        [
            Ok(1),
            Err(Error::Store(_)),
            Err(Error::Refused(_)),
            Err(Error::Refused(_)),
            Ok(3),
            Err(Error::Store(_)),
            Ok(3)
        ]
    ));
    assert_eq!(engine.0.store.reader().await.unwrap().head().await.unwrap().seq, 3);
}

#[tokio::test]
async fn a_held_back_row_that_the_database_refuses_fails_only_its_own_command() {
    use sqlx::Connection;

    // A later read sends the row in the middle of the transaction, and without one the commit does.
    for reads in [true, false] {
        let (engine, folder) = engine().await;
        let file = Database::file_in(folder.path());
        let mut database = sqlx::SqliteConnection::connect(file.to_str().unwrap()).await.unwrap();
        let trap = "CREATE TRIGGER trap BEFORE INSERT ON events WHEN NEW.kind = 'database.moved' \
                    BEGIN SELECT RAISE(ABORT, 'on purpose'); END";
        sqlx::raw_sql(trap).execute(&mut database).await.unwrap();
        let commands = [false, true, false, false].map(|is_bad| {
            engine.write(move |tx| {
                Box::pin(async move {
                    if reads {
                        tx.read().head().await?;
                    }
                    let seq = tx.next_seq();
                    tx.record(
                        Actor::System,
                        None,
                        if is_bad { EventKind::Moved {} } else { EventKind::SignedOut {} },
                    );
                    Ok(seq)
                })
            })
        });
        let mut answers = in_one_transaction(&engine, commands.map(IntoFuture::into_future)).await;
        assert!(matches!(answers.remove(1), Err(Error::Store(_))));
        // They try again in whichever order they hear of the failure.
        let numbers =
            std::collections::BTreeSet::from_iter(answers.into_iter().map(Result::unwrap));
        assert_eq!(numbers, [1, 2, 3].into());
        assert_eq!(engine.0.store.reader().await.unwrap().head().await.unwrap().seq, 3);
    }
}

#[tokio::test]
async fn a_full_queue_refuses_at_once() {
    let (engine, _folder) = engine().await;
    let idle = || engine.write(|_| Box::pin(async { Ok(()) })).into_future();
    let _held = hold_up(&engine).await;
    for _ in 0..QUEUE_LENGTH {
        assert!(poll_immediate(idle()).await.is_none());
    }

    let refusal = poll_immediate(idle()).await.unwrap().unwrap_err();

    assert_eq!(refusal.into_problem().code, ErrorCode::Unavailable);
}
