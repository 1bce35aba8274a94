//! Conditions in CEL: checked when they are saved, and evaluated within a budget.

mod compile;
mod fault;
mod impossible;
mod rewrite;
mod variables;

use std::{
    cell::OnceCell,
    sync::{Arc, LazyLock},
};

use cel::{Context, Env, ExecutionError, IdedExpr, Value, extractors::This};
use hashlink::LruCache;
use parking_lot::Mutex;
use regex::{Regex, RegexBuilder};
use twokey_core::shorten;

use self::variables::Variables;
use crate::Facts;

/// Parsing takes far longer than evaluating, and depends on the text alone.
struct Cache<T>(LazyLock<Mutex<LruCache<String, Arc<T>>>>);

static PROGRAMS: Cache<IdedExpr> = Cache::new();
static EXPRESSIONS: Cache<IdedExpr> = Cache::new();
static CHECKED: Cache<()> = Cache::new();
static PATTERNS: Cache<Regex> = Cache::new();

impl<T> Cache<T> {
    const fn new() -> Self {
        Self(LazyLock::new(|| Mutex::new(LruCache::new(10_000))))
    }

    fn get(
        &self,
        text: &str,
        make: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Arc<T>, String> {
        if let Some(known) = self.0.lock().get(text) {
            return Ok(known.clone());
        }
        let made = Arc::new(make(text)?);
        self.0.lock().insert(text.to_owned(), made.clone());
        Ok(made)
    }
}

fn pattern(text: &str) -> Result<Arc<Regex>, String> {
    PATTERNS.get(text, |text| {
        let built = RegexBuilder::new(text).size_limit(1 << 20).build();
        built.map_err(|cause| {
            cause.to_string().lines().last().unwrap_or_default().replace("error: ", "")
        })
    })
}

static FUNCTIONS: LazyLock<Context<'static, 'static>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    // These fail only on a name that is taken. A condition that used one would then fail closed.
    let _ = env.add_extension(cel::extensions::strings);
    let mut context = Context::with_env(Arc::new(env));
    // The crate's own `matches` would compile its pattern at every call.
    let _ =
        context.add_function("matches", |This(text): This<Arc<String>>, wanted: Arc<String>| {
            let wanted = pattern(&wanted)
                .map_err(|cause| ExecutionError::function_error("matches", cause))?;
            Ok::<_, ExecutionError>(wanted.is_match(&text))
        });
    context
});

/// Says what is wrong with a condition, and where.
pub fn check_condition(source: &str) -> Result<(), String> {
    PROGRAMS.get(source, compile::compile)?;
    // Apart from compiling, so that a condition stored with such a mistake still decides as it did.
    CHECKED.get(source, compile::refuse_impossible)?;
    Ok(())
}

/// The same for an expression that gives a value.
pub fn check_expression(source: &str) -> Result<(), String> {
    EXPRESSIONS.get(source, compile::compile_expression).map(drop)
}

/// Evaluates conditions on one call.
pub struct Evaluator<'a> {
    facts: &'a Facts<'a>,
    /// Made only if there is a condition, since it copies the arguments.
    variables: OnceCell<Variables>,
}

impl<'a> Evaluator<'a> {
    pub fn new(facts: &'a Facts<'a>) -> Self {
        Self { facts, variables: OnceCell::new() }
    }

    pub fn holds(&self, source: &str) -> Result<bool, String> {
        match self.evaluate(&*PROGRAMS.get(source, compile::compile)?)? {
            Value::Bool(holds) => Ok(holds),
            _ => Err("its result is neither true nor false".into()),
        }
    }

    /// Null for anything but a number, a text, true and false.
    pub fn value(&self, source: &str) -> Result<serde_json::Value, String> {
        Ok(match self.evaluate(&*EXPRESSIONS.get(source, compile::compile_expression)?)? {
            Value::Int(number) => number.into(),
            Value::UInt(number) => number.into(),
            Value::Float(number) => number.into(),
            Value::String(text) => text.as_str().into(),
            Value::Bool(truth) => truth.into(),
            _ => serde_json::Value::Null,
        })
    }

    fn evaluate(&self, program: &IdedExpr) -> Result<Value, String> {
        let variables = self.variables.get_or_init(|| Variables::of(self.facts));
        variables.refuel();
        let mut context = FUNCTIONS.new_inner_scope();
        context.set_variable_resolver(variables);
        match context.resolve(program) {
            _ if variables.is_out_of_fuel() => {
                Err("it is too costly for arguments this large".into())
            }
            Ok(value) => Ok(value),
            Err(ExecutionError::NoSuchKey(key)) if *key == "programs" => {
                Err("the command's programs cannot be told".into())
            }
            Err(ExecutionError::NoSuchKey(key)) if *key == "argv" => {
                Err("the command is not plain".into())
            }
            Err(ExecutionError::UndeclaredReference(name)) if *name == "hosts" => {
                Err("the hosts in the arguments cannot all be told".into())
            }
            Err(cause) => Err(shorten(&cause.to_string(), 160)),
        }
    }
}

#[cfg(test)]
mod tests;
