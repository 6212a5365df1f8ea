//! What a new output takes over from the old one.

use std::io;

use hdfs_native::HdfsError;
use hdfs_native::acl::{AclEntry, AclEntryScope, AclEntryType};
use mrjoin_core::files::Access;

use super::rpc::{ErasureCoding, Named, Path, QuotaUsage, SetQuota};
use super::{Hdfs, folder_of};

impl Hdfs {
    pub(super) fn copy_all_attributes(&self, from: &str, to: &str, access: Access) -> io::Result<()> {
        let (old, new) =
            (self.ask(self.client.get_file_info(from))?, self.ask(self.client.get_file_info(to))?);
        if old.group != new.group {
            self.ask(self.client.set_owner(to, None, Some(&old.group)))?;
        }
        self.copy_acl(from, to)?;
        let mode = if access == Access::OwnerOnly { 0o700 } else { old.permission & 0o1777 };
        self.ask(self.client.set_permission(to, mode.into()))?;
        if old.isdir {
            self.copy_policies(from, to)?;
            self.copy_quotas(from, to)?;
        }
        if old.owner != new.owner && access == Access::Usual {
            // Only the superuser may give a file away.
            let _ = self.ask(self.client.set_owner(to, Some(&old.owner), None));
        }
        Ok(())
    }

    /// The owner's, the mask's and the others' entries are the mode, which is set afterwards.
    fn copy_acl(&self, from: &str, to: &str) -> io::Result<()> {
        let entries = |path| {
            self.ask(async {
                match self.client.get_acl_status(path).await {
                    // ACLs are turned off, as they are by default before Hadoop 3.3.
                    Err(HdfsError::RPCError(class, _)) if class.ends_with("AclException") => Ok(Vec::new()),
                    status => status.map(|status| status.entries),
                }
            })
        };
        let mut old = entries(from)?;
        if !entries(to)?.is_empty() {
            self.ask(self.client.remove_acl(to))?;
        }
        if old.iter().any(|entry| entry.scope == AclEntryScope::Access) {
            let closed = |kind| AclEntry::new(kind, AclEntryScope::Access, "---", None);
            old.extend([closed(AclEntryType::Mask), closed(AclEntryType::Other)]);
        }
        if old.is_empty() { Ok(()) } else { self.ask(self.client.modify_acl_entries(to, old)) }
    }

    /// The NameNode tells only the policy in force, so one is the folder's own if its parent's differs.
    fn copy_policies(&self, from: &str, to: &str) -> io::Result<()> {
        let parent = folder_of(from);
        let storage = |path| {
            Ok::<_, io::Error>(
                self.get::<Named>("getStoragePolicy", Path::from(path))?.map(|policy| policy.name),
            )
        };
        if let Some(policy) = storage(from)?
            && Some(&policy) != storage(parent)?.as_ref()
        {
            self.tell("setStoragePolicy", Path { policy: Some(policy), ..to.into() })?;
        }
        let coding = self.erasure_coding(from)?;
        if coding != self.erasure_coding(parent)? {
            self.tell(
                "setErasureCodingPolicy",
                Path { policy: coding.or(Some(ErasureCoding::NONE.into())), ..to.into() },
            )?;
        }
        Ok(())
    }

    pub(super) fn erasure_coding(&self, path: &str) -> io::Result<Option<String>> {
        Ok(self
            .get::<ErasureCoding>("getErasureCodingPolicy", Path::from(path))?
            .map(ErasureCoding::into_name)
            .filter(|name| name != ErasureCoding::NONE))
    }

    fn copy_quotas(&self, from: &str, to: &str) -> io::Result<()> {
        const UNCHANGED: i64 = i64::MAX;
        const DISK: i32 = 1;
        let Some(QuotaUsage { names, space, by_type }) = self.get("getQuotaUsage", Path::from(from))? else {
            return Ok(());
        };
        let set = |names, space, storage_type| {
            self.tell("setQuota", SetQuota { path: to.into(), names, space, storage_type })
        };
        if names >= 0 || space >= 0 {
            set(names, space, None)?;
        }
        let mut by_type = by_type.into_iter().flat_map(|all| all.quotas).filter(|quota| quota.space >= 0);
        by_type.try_for_each(|quota| set(UNCHANGED, quota.space, quota.storage_type.or(Some(DISK))))
    }
}
