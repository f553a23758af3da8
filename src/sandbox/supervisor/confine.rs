//! The bounds that hold even if a mount were wrong: no capabilities over the sandbox, Landlock
//! on writes and on the host's abstract sockets, and seccomp on the kernel's wilder doors.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use landlock::{
    ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules,
};
use rustix::thread::{self, CapabilitySet, CapabilitySets};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::fence::Fence;

const REFUSED_CALLS: &[libc::c_long] = &[
    libc::SYS_mount,
    libc::SYS_umount2,
    libc::SYS_pivot_root,
    libc::SYS_move_mount,
    libc::SYS_open_tree,
    libc::SYS_fsopen,
    libc::SYS_mount_setattr,
    libc::SYS_setns,
    libc::SYS_open_by_handle_at,
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_io_uring_setup,
    libc::SYS_syslog,
    libc::SYS_kexec_load,
    libc::SYS_init_module,
    libc::SYS_finit_module,
];
/// They reach the memory and queues of the user's other programs.
const SHARED_CALLS: &[libc::c_long] = &[
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
];
/// Landlock has no say in extended attributes. The numbers are `setxattrat` and `removexattrat`.
const ATTRIBUTE_CALLS: &[libc::c_long] = &[
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    463,
    466,
];
/// Set in the number of a call that is made through the x32 interface of x86-64.
pub(super) const X32: i64 = 0x4000_0000;

pub(super) fn this_thread(writable: &[PathBuf]) -> Result<()> {
    thread::set_no_new_privs(true)?;
    restrict_writes(writable).context("Landlock failed")?;
    drop_capabilities(CapabilitySet::CHOWN).context("capabilities could not be dropped")?;
    filter_calls().context("seccomp failed")
}

/// Without namespaces, these filters also stand for those of the network and of IPC.
pub(super) fn this_thread_within(fence: &Fence, network: Network) -> Result<()> {
    thread::set_no_new_privs(true)?;
    fence.restrict_this_thread().context("Landlock failed")?;
    drop_capabilities(CapabilitySet::empty()).context("capabilities could not be dropped")?;
    filter_calls().and_then(|()| filter_shared_calls(network)).context("seccomp failed")
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Network {
    Off,
    On,
}

#[allow(clippy::useless_conversion, reason = "the types of these constants differ by target")]
fn filter_shared_calls(network: Network) -> Result<()> {
    let test = |argument, operation, value: i32| -> Result<SeccompCondition> {
        Ok(SeccompCondition::new(argument, SeccompCmpArgLen::Dword, operation, value.try_into()?)?)
    };
    let always =
        |calls: &[libc::c_long]| calls.iter().map(|it| (i64::from(*it), Vec::new())).collect();
    let families = [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
    let other_family = families.into_iter().map(|family| test(0, SeccompCmpOp::Ne, family));
    // A pair of datagram sockets can still send to any address.
    let unconnected = [libc::SOCK_DGRAM, libc::SOCK_RAW].into_iter();
    let unconnected = unconnected.map(|kind| {
        anyhow::Ok(SeccompRule::new(vec![test(1, SeccompCmpOp::MaskedEq(0xf), kind)?])?)
    });
    let mut rules: BTreeMap<i64, Vec<SeccompRule>> = always(SHARED_CALLS);
    rules.insert(
        libc::SYS_socket.into(),
        vec![SeccompRule::new(other_family.collect::<Result<_>>()?)?],
    );
    rules.insert(libc::SYS_socketpair.into(), unconnected.collect::<Result<_>>()?);
    refuse(rules, libc::EACCES)?;
    refuse(always(ATTRIBUTE_CALLS), libc::EOPNOTSUPP)?;
    if network == Network::On {
        return Ok(());
    }
    let internet = families[..2]
        .iter()
        .map(|it| anyhow::Ok(SeccompRule::new(vec![test(0, SeccompCmpOp::Eq, *it)?])?));
    refuse([(libc::SYS_socket.into(), internet.collect::<Result<_>>()?)].into(), libc::ENETUNREACH)
}

/// Does nothing on a kernel without Landlock. The mounts alone keep every promise.
fn restrict_writes(writable: &[PathBuf]) -> Result<()> {
    // The first version forbids every move between folders, which builds cannot do without.
    if landlock_version() < 2 {
        return Ok(());
    }
    let writes = AccessFs::from_write(ABI::V3);
    let places = writable.iter().map(PathBuf::as_path).chain(["/dev", "/proc"].map(Path::new));
    let ruleset = Ruleset::default().handle_access(writes)?.scope(Scope::AbstractUnixSocket)?;
    ruleset.create()?.add_rules(path_beneath_rules(places, writes))?.restrict_self()?;
    Ok(())
}

pub(super) fn landlock_version() -> libc::c_long {
    // SAFETY: with no attributes and this flag, the call only reports the version.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0_usize, 0_usize, 1) }
}

/// Root keeps its usual rights over the files that it can see, or `tar` and projects that
/// belong to another user would fail.
fn drop_capabilities(also_kept: CapabilitySet) -> Result<()> {
    let over_files = also_kept | CapabilitySet::DAC_OVERRIDE | CapabilitySet::FOWNER;
    let wanted =
        if rustix::process::geteuid().is_root() { over_files } else { CapabilitySet::empty() };
    let held = thread::capabilities(None)?.permitted;
    if held.contains(CapabilitySet::SETPCAP) {
        for capability in (held - wanted).iter_names().map(|(_, capability)| capability) {
            thread::remove_capability_from_bounding_set(capability)?;
        }
    }
    let (kept, inheritable) = (held & wanted, CapabilitySet::empty());
    Ok(thread::set_capabilities(
        None,
        CapabilitySets { effective: kept, permitted: kept, inheritable },
    )?)
}

#[allow(clippy::useless_conversion, reason = "the types of these constants differ by target")]
fn filter_calls() -> Result<()> {
    let when = |argument, value: u64| -> Result<SeccompRule> {
        let test =
            SeccompCondition::new(argument, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, value)?;
        Ok(SeccompRule::new(vec![test])?)
    };
    let mut rules: BTreeMap<i64, Vec<SeccompRule>> =
        REFUSED_CALLS.iter().map(|call| (i64::from(*call), Vec::new())).collect();
    // A virtual machine's sockets to its host pass by the network namespace.
    rules.insert(libc::SYS_socket.into(), vec![when(0, libc::AF_VSOCK.try_into()?)?]);
    rules.insert(libc::SYS_ioctl.into(), vec![when(1, libc::TIOCSTI.try_into()?)?]);
    if cfg!(target_arch = "x86_64") {
        rules.extend(rules.clone().into_iter().map(|(call, rule)| (call | X32, rule)));
    }
    refuse(rules, libc::EPERM)
}

fn refuse(rules: BTreeMap<i64, Vec<SeccompRule>>, error: i32) -> Result<()> {
    let refuse = SeccompAction::Errno(error.try_into()?);
    let filter = SeccompFilter::new(
        rules,
        SeccompAction::Allow,
        refuse,
        std::env::consts::ARCH.try_into()?,
    )?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
