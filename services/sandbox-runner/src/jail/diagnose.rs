//! Works out why a jail did not start.

use std::path::Path;

/// A kernel setting, the value at which it stops nsjail, and the fix.
const BLOCKING_SETTINGS: [(&str, &str, &str); 3] = [
    ("user.max_user_namespaces", "0", "Run: sudo sysctl -w user.max_user_namespaces=16384"),
    ("kernel.unprivileged_userns_clone", "0", "Run: sudo sysctl -w kernel.unprivileged_userns_clone=1"),
    (
        "kernel.apparmor_restrict_unprivileged_userns",
        "1",
        "Give nsjail an AppArmor profile that allows userns, or run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0",
    ),
];

pub fn explain_failure(output: &str) -> String {
    let is_set_to = |name: &str, value: &str| {
        std::fs::read_to_string(Path::new("/proc/sys").join(name.replace('.', "/")))
            .is_ok_and(|text| text.trim() == value)
    };
    let in_container = ["/.dockerenv", "/run/.containerenv"].iter().any(|marker| Path::new(marker).exists());
    let advice = match BLOCKING_SETTINGS.iter().find(|(name, value, _)| is_set_to(name, value)) {
        Some((name, value, fix)) => {
            format!("The kernel has {name}={value}, which keeps nsjail from using user namespaces. {fix}")
        }
        None if output.contains("execve") => {
            "The worker could not be executed. It must be executable by every user: chmod 755 architect-worker".into()
        }
        None if in_container => {
            "In a container, nsjail needs a seccomp profile that allows clone with new namespaces, mount, umount2, \
             pivot_root and sethostname, an AppArmor profile that allows mount, and a writable /tmp."
                .into()
        }
        None => {
            "It needs Linux 5.3 or later with unprivileged user namespaces, nsjail 3.6 or later, and a writable /tmp."
                .into()
        }
    };
    format!(
        "Tools cannot run: the jail did not start. {advice}\nIt said: {}",
        architect_model::shorten(output.trim(), 1500)
    )
}
