"""The REST API and the page: thin routes over the services."""
