"""What a user may do with datasets, runs and accounts. Nothing here knows of HTTP.

Each line imports only those below it:

    backup, browser, jobs, projects, trash
    runs
    columns
    datasets
    accounts, scheduling
    access, site
    broker, caching, logs
"""
