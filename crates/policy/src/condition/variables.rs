//! What a condition sees. Reading it costs fuel, which bounds the work without a clock.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicI64, Ordering::Relaxed},
};

use cel::{
    Value,
    common::value::{CowVal, Val},
    context::VariableResolver,
};
use serde_json::{Value as Json, json};

use crate::Facts;

pub const NAMES: [&str; 11] = [
    "tool",
    "args",
    "agent",
    "environment",
    "domain",
    "mutation_verb",
    "egress_target",
    "hosts",
    "shell",
    "effects",
    "untrusted",
];
pub const SHELL_FIELDS: [&str; 3] = ["plain", "programs", "argv"];
/// Read at each turn of a loop. No condition can spell it.
pub const TURN: &str = "@turn";

/// Read with an outer loop's variable, which may be as large as the arguments.
pub const OUTER: &str = "@outer";

const FUEL: i64 = 1_000_000;
const TURN_COST: i64 = 10;
const BYTES_PER_FUEL: usize = 512;
const BYTES_PER_VALUE: usize = 32;

struct Variable {
    value: Box<dyn Val>,
    /// The fuel for one read. It grows with the most work that one operation on the value can take.
    cost: i64,
}

pub struct Variables {
    values: HashMap<&'static str, Variable>,
    fuel: AtomicI64,
}

impl Variables {
    pub fn of(facts: &Facts<'_>) -> Self {
        let Facts { policy, scope, call, derived } = facts;
        // What cannot be told is left undefined, so that a condition which asks for it fails.
        let shell = match &derived.shell {
            None => json!({"plain": false, "programs": [], "argv": []}),
            Some(shell) if !shell.programs_complete => json!({"plain": false}),
            Some(shell) if !shell.plain => json!({"plain": false, "programs": shell.programs}),
            Some(shell) => json!(shell),
        };
        let mut known = vec![
            ("tool", json!(scope.tool)),
            ("args", call.arguments.clone().unwrap_or_default().into()),
            ("agent", json!(policy.agent)),
            ("environment", json!(scope.environment)),
            ("domain", json!(scope.domain)),
            ("mutation_verb", call.mutation_verb.as_deref().unwrap_or_default().into()),
            ("egress_target", call.egress_target.as_deref().unwrap_or_default().into()),
            ("shell", shell),
            ("effects", json!(call.effects())),
            ("untrusted", json!(derived.untrusted)),
        ];
        if let Some(hosts) = &derived.hosts {
            known.push(("hosts", json!(hosts)));
        }

        let mut values: HashMap<&'static str, Variable> = HashMap::new();
        for (name, json) in known {
            let mut bytes = 0;
            if let Ok(value) = Box::<dyn Val>::try_from(convert(json, &mut bytes)) {
                let cost = 1 + i64::try_from(bytes / BYTES_PER_FUEL).unwrap_or(FUEL);
                values.insert(name, Variable { value, cost });
            }
        }
        let cost_of_arguments = values.get("args").map_or(FUEL, |arguments| arguments.cost);
        for (gauge, cost) in [(TURN, TURN_COST), (OUTER, cost_of_arguments)] {
            if let Ok(value) = Box::<dyn Val>::try_from(Value::Bool(true)) {
                values.insert(gauge, Variable { value, cost });
            }
        }
        Self { values, fuel: AtomicI64::new(FUEL) }
    }

    pub fn refuel(&self) {
        self.fuel.store(FUEL, Relaxed);
    }

    pub fn is_out_of_fuel(&self) -> bool {
        self.fuel.load(Relaxed) < 0
    }
}

impl VariableResolver for Variables {
    fn resolve<'b>(&'b self, variable: &str) -> Option<CowVal<'b, 'b>> {
        let Variable { value, cost } = self.values.get(variable)?;
        self.fuel.fetch_sub(*cost, Relaxed);
        (!self.is_out_of_fuel()).then(|| CowVal::Borrowed(value.as_ref()))
    }
}

fn convert(json: Json, bytes: &mut usize) -> Value {
    *bytes += BYTES_PER_VALUE;
    match json {
        Json::Null => Value::Null,
        Json::Bool(truth) => truth.into(),
        // `100.0` and `100` share a hash, so no condition may tell them apart.
        Json::Number(number) => {
            let spelled = twokey_core::json::canonical(&number.clone().into());
            let whole =
                spelled.parse().map(Value::Int).or_else(|_| spelled.parse().map(Value::UInt));
            whole.unwrap_or_else(|_| Value::Float(number.as_f64().unwrap_or(f64::NAN)))
        }
        Json::String(text) => {
            *bytes += text.len();
            text.into()
        }
        Json::Array(items) => {
            let mut list: Vec<Value> = Vec::with_capacity(items.len());
            for item in items {
                list.push(convert(item, bytes));
            }
            list.into()
        }
        Json::Object(members) => {
            let mut map: HashMap<String, Value> = HashMap::with_capacity(members.len());
            for (key, member) in members {
                *bytes += key.len();
                map.insert(key, convert(member, bytes));
            }
            map.into()
        }
    }
}
