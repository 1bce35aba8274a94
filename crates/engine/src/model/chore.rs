//! The kinds of work that Twokey does by itself.

use twokey_core::ChannelId;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Chore {
    Deadlines,
    Retention,
    Archive,
    Journal,
    Housekeeping,
    Reviews,
    Notifications(ChannelId),
    Push,
    Clock,
}

impl Chore {
    pub const NAMES: [&str; 8] = [
        "deadlines",
        "retention",
        "archive",
        "journal",
        "housekeeping",
        "reviews",
        "notifications",
        "clock",
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Deadlines => "deadlines",
            Self::Retention => "retention",
            Self::Archive => "archive",
            Self::Journal => "journal",
            Self::Housekeeping => "housekeeping",
            Self::Reviews => "reviews",
            Self::Notifications(_) | Self::Push => "notifications",
            Self::Clock => "clock",
        }
    }

    pub fn trouble(self) -> &'static str {
        match self {
            Self::Deadlines => "Twokey could not expire or escalate some requests on time.",
            Self::Retention => "Retention could not erase all that is due.",
            Self::Journal => {
                "Erased text may still be in the database's journal. Twokey clears it as soon as it can."
            }
            Self::Archive => "Old history could not be archived.",
            Self::Housekeeping => "Twokey's housekeeping is failing.",
            Self::Reviews => "Safety reviews are held up.",
            Self::Notifications(_) | Self::Push => "Notifications are held up.",
            Self::Clock => {
                "The server's clock was set back, and Twokey's own time runs ahead of it."
            }
        }
    }
}
