//! The definitions of MCP tools, which are too large to hold in memory with the tools.

use serde_json::Value;

use super::{Reader, Transaction, column::from_documents};
use crate::model::{
    error::StoreError,
    tool::{StoredTool, ToolVersion},
};

impl Reader {
    /// `None` if another has taken its place since `tool` was read.
    pub async fn tool_definition(
        &mut self,
        tool: &StoredTool,
        version: &ToolVersion,
    ) -> Result<Option<Value>, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT document FROM tool_definitions WHERE tool_id = $1 AND digest = $2",
        );
        let query = query.bind(tool.id.clone()).bind(version.digest.clone());
        Ok(from_documents(query.fetch_all(self.db().await?).await?)?.pop())
    }
}

impl Transaction {
    /// Keeps only the definitions that the tool still names. `latest` is its newest one, if that is new.
    pub async fn save_tool(
        &mut self,
        tool: StoredTool,
        latest: Option<&str>,
    ) -> Result<(), StoreError> {
        if let Some(definition) = latest {
            sqlx::query("INSERT INTO tool_definitions (tool_id, digest, document) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING")
                .bind(tool.id.clone())
                .bind(tool.latest().digest.clone())
                .bind(definition)
                .execute(self.db().await?)
                .await?;
        }
        let kept = [&tool.pinned, tool.latest()]
            .map(|version| if tool.forgotten { "" } else { &version.digest });
        let query = sqlx::query(
            "DELETE FROM tool_definitions WHERE tool_id = $1 AND digest NOT IN ($2, $3)",
        );
        let [pinned, latest] = kept;
        query.bind(tool.id.clone()).bind(pinned).bind(latest).execute(self.db().await?).await?;
        self.save(tool).await
    }
}
