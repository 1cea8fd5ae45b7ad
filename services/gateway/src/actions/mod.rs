//! The handler of each action in the catalog. The dispatcher has already checked the role and parsed the arguments.

mod access;
mod aliases;
mod anomalies;
mod approvals;
mod audit;
mod authoring;
mod automation;
mod batches;
mod browser;
mod caches;
mod consent;
mod exports;
mod find;
mod lifecycle;
mod local_marketplace;
mod marketplace;
mod mcp_servers;
mod personas;
mod pipelines;
mod records;
mod review;
mod runs;
mod saved;
pub mod schedules;
mod secrets;
mod status;
mod templates;
pub mod webhooks;

use crate::dispatch::Handlers;

pub use records::PagedPart;

pub fn handlers() -> Handlers {
    Handlers::default()
        .on(access::create_token)
        .on(access::get_connection)
        .on(access::list_tokens)
        .on(access::revoke_token)
        .on(aliases::create_alias)
        .on(aliases::delete_alias)
        .on(aliases::execute_alias)
        .on(aliases::list_aliases)
        .on(anomalies::clear_anomaly)
        .on(anomalies::get_anomalies)
        .on(anomalies::get_mutation_context)
        .on(anomalies::get_mutation_proposals)
        .on(anomalies::reset_anomaly_baseline)
        .on(anomalies::run_anomaly_check)
        .on(approvals::approve_tool)
        .on(approvals::grant_approval)
        .on(approvals::list_permissions)
        .on(approvals::reject_approval)
        .on(approvals::revoke_permissions)
        .on(audit::get_audit_logs)
        .on(authoring::create_tool)
        .on(authoring::rollback_tool)
        .on(authoring::update_tool)
        .on(authoring::validate_tool)
        .on(batches::batch_execute)
        .on_all(architect_api::catalog::Gateway::Browser, browser::act)
        .on(browser::list_browser_sites)
        .on(browser::revoke_browser_site)
        .on(caches::cache_stats)
        .on(caches::clear_cache)
        .on(caches::clear_knowledge_cache)
        .on(caches::knowledge_cache_stats)
        .on(consent::answer_request)
        .on(consent::list_requests)
        .on(consent::review_request)
        .on(exports::distrust_signer)
        .on(exports::export_tool)
        .on(exports::import_tool)
        .on(exports::list_signers)
        .on(exports::trust_signer)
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
        .on(local_marketplace::add_marketplace_peer)
        .on(local_marketplace::list_marketplace_peers)
        .on(local_marketplace::marketplace_delete)
        .on(local_marketplace::marketplace_export)
        .on(local_marketplace::marketplace_import)
        .on(local_marketplace::marketplace_list)
        .on(local_marketplace::remove_marketplace_peer)
        .on(marketplace::marketplace_browse)
        .on(marketplace::marketplace_delete_remote)
        .on(marketplace::marketplace_install)
        .on(marketplace::marketplace_install_remote)
        .on(marketplace::marketplace_publish)
        .on(marketplace::marketplace_read)
        .on(marketplace::marketplace_updates)
        .on(marketplace::publish_tool_stats)
        .on(marketplace::report_tool_issue)
        .on(mcp_servers::add_mcp_server)
        .on(mcp_servers::list_mcp_servers)
        .on(mcp_servers::remove_mcp_server)
        .on(personas::activate_persona)
        .on(personas::create_persona)
        .on(personas::delete_persona)
        .on(personas::list_personas)
        .on(personas::update_persona)
        .on(pipelines::create_pipeline)
        .on(pipelines::delete_pipeline)
        .on(pipelines::execute_pipeline)
        .on(pipelines::list_pipelines)
        .on(pipelines::start_pipeline)
        .on(pipelines::stop_pipeline)
        .on(records::get_run)
        .on(records::list_runs)
        .on(review::list_approval_requests)
        .on(review::review_tool)
        .on(runs::cancel_run)
        .on(runs::execute_code)
        .on(runs::repeat_run)
        .on(runs::run_tool)
        .on(saved::clear_memory)
        .on(saved::create_prompt)
        .on(saved::create_resource)
        .on(saved::delete_memory)
        .on(saved::delete_prompt)
        .on(saved::delete_resource)
        .on(saved::get_memory)
        .on(saved::get_resource)
        .on(saved::list_memory)
        .on(saved::list_prompts)
        .on(saved::list_resources)
        .on(saved::render_prompt)
        .on(saved::set_memory)
        .on(schedules::create_schedule)
        .on(schedules::delete_schedule)
        .on(schedules::get_schedule)
        .on(schedules::list_schedules)
        .on(schedules::pause_schedule)
        .on(schedules::preview_schedule)
        .on(schedules::resume_schedule)
        .on(schedules::run_schedule)
        .on(schedules::update_schedule)
        .on(secrets::delete_secret)
        .on(secrets::get_secret)
        .on(secrets::list_secrets)
        .on(secrets::request_secret)
        .on(secrets::set_secret)
        .on(status::get_overview)
        .on(status::get_system_status)
        .on(status::get_tool_stats)
        .on(templates::create_from_template)
        .on(templates::list_templates)
        .on(webhooks::create_webhook)
        .on(webhooks::delete_webhook)
        .on(webhooks::list_webhooks)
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
