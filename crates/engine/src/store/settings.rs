use super::Reader;
use crate::model::{error::StoreError, event::EventKind, settings::logged::LoggedSettings};

impl Reader {
    pub async fn last_logged_settings(&mut self) -> Result<Option<LoggedSettings>, StoreError> {
        Ok(match self.last_event_of_kind("settings.changed").await?.map(|event| event.event_kind) {
            Some(EventKind::SettingsChanged { settings, .. }) => Some(*settings),
            _ => None,
        })
    }
}
