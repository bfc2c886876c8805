---
service_accounts_renumber: false
