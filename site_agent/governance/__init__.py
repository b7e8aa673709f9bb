"""What a site allows and what it records: the policy, the ledger of approvals, and the audit log."""
