use serde_json::json;
use twokey_core::{Grant, Interface};

/// Shell commands that ask for a call which `grant` covers, wait for the answer and consume it.
pub fn sample_commands(origin: &str, grant: &Grant, key: Option<&str>) -> String {
    // Names have no quotes in their alphabets, so the call is safe between single ones.
    let call = json!({
        "tool": grant.tool.as_str().replace('*', "example"),
        "arguments": {"hello": "world"},
        "interface": grant.interface,
        "action": grant.action,
        "domain": grant.domain,
        "environment": grant.environment,
    });
    let export = key.map(|key| format!("export TWOKEY_KEY={key}\n")).unwrap_or_default();
    format!(
        r#"{export}ask() {{ curl -sS "{origin}/api/v1/requests/$1" -H "Authorization: Bearer $TWOKEY_KEY" -d "$2"; echo; }}
call='{call}'
id=$(ask create '{{"summary":"My first request","call":'"$call}}" | cut -d'"' -f4)
ask wait '{{"timeout_seconds":60,"id":"'$id'"}}'
ask consume '{{"id":"'$id'","call":'"$call}}"
"#
    )
}

/// The shortest way to a first request under `grant`: a real command, if it covers `twokey exec`.
pub fn first_commands(origin: &str, grant: &Grant, key: Option<&str>) -> String {
    let covers_exec = "exec".parse().is_ok_and(|tool| grant.tool.matches(&tool));
    if !covers_exec || grant.interface != Interface::Api {
        return sample_commands(origin, grant, key);
    }
    let key = key.map(|key| format!(" TWOKEY_KEY={key}")).unwrap_or_default();
    let Grant { domain, environment, .. } = grant;
    format!(
        "export TWOKEY_URL={origin}{key}\n\
         TWOKEY_DOMAIN='{domain}' TWOKEY_ENVIRONMENT={environment} twokey exec -- echo hello\n"
    )
}
