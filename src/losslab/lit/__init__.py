"""What a Lightning user imports: the LightningModules and the DataModules."""
