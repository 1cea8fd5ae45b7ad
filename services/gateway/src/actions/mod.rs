//! The handler of each action in the catalog. The dispatcher has already checked the role and parsed the arguments.

mod access;
mod approvals;
mod authoring;
mod find;
mod lifecycle;
mod mcp_servers;
mod review;
mod runs;
mod secrets;
mod status;
mod templates;

use crate::dispatch::Handlers;

pub fn handlers() -> Handlers {
    Handlers::default()
        .on(access::create_token)
        .on(access::get_connection)
        .on(access::list_tokens)
        .on(access::revoke_token)
        .on(approvals::approve_tool)
        .on(approvals::grant_approval)
        .on(approvals::list_permissions)
        .on(approvals::reject_approval)
        .on(approvals::revoke_permissions)
        .on(authoring::create_tool)
        .on(authoring::rollback_tool)
        .on(authoring::update_tool)
        .on(authoring::validate_tool)
        .on(find::get_tool_graph)
        .on(find::get_tool_source)
        .on(find::list_tools)
        .on(find::match_intent)
        .on(find::search_tools)
        .on(lifecycle::delete_tool)
        .on(lifecycle::diff_versions)
        .on(lifecycle::list_versions)
        .on(lifecycle::mark_tool_deprecated)
        .on(lifecycle::reload_tools)
        .on(lifecycle::run_tests)
        .on(lifecycle::save_tool)
        .on(mcp_servers::add_mcp_server)
        .on(mcp_servers::list_mcp_servers)
        .on(mcp_servers::remove_mcp_server)
        .on(review::list_approval_requests)
        .on(review::review_tool)
        .on(runs::cancel_run)
        .on(runs::execute_code)
        .on(runs::get_run)
        .on(runs::list_runs)
        .on(runs::repeat_run)
        .on(runs::run_tool)
        .on(secrets::delete_secret)
        .on(secrets::get_secret)
        .on(secrets::list_secrets)
        .on(secrets::request_secret)
        .on(secrets::set_secret)
        .on(status::get_audit_logs)
        .on(status::get_overview)
        .on(status::get_system_status)
        .on(status::get_tool_stats)
        .on(templates::create_from_template)
        .on(templates::list_templates)
}

/// The tools whose latest or live version has grants that pass `uses`.
fn users_of(
    entries: &[crate::tools::Entry],
    uses: impl Fn(&architect_model::capability::Grants) -> bool,
) -> Vec<String> {
    entries
        .iter()
        .filter(|entry| entry.current().any(|tool| uses(&tool.grants)))
        .map(|entry| entry.row.name.clone())
        .collect()
}
