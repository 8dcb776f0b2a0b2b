"""Projects, and whom they are shared with."""

from fastapi import APIRouter, Response

from junctura.api.dependencies import CurrentSite, CurrentUser
from junctura.services import projects
from junctura.services.projects import (
    ChangedProject,
    DatasetMove,
    Move,
    ProjectChange,
    ProjectRequest,
    ProjectView,
    Warnings,
)

router = APIRouter(tags=["Projects"])


@router.get("/projects")
def list_projects(site: CurrentSite, user: CurrentUser) -> list[ProjectView]:
    """Your projects, then those shared with you."""
    return projects.list_all(site, user)


@router.post("/projects", status_code=201)
def create_project(request: ProjectRequest, site: CurrentSite, user: CurrentUser) -> ProjectView:
    """Makes a project, private unless you share it."""
    return projects.create(site, user, request)


@router.get("/projects/{id}")
def get_project(id: str, site: CurrentSite, user: CurrentUser) -> ProjectView:
    """One project."""
    return projects.get(site, user, id)


@router.patch("/projects/{id}")
def change_project(
    id: str, request: ProjectChange, site: CurrentSite, user: CurrentUser
) -> ChangedProject:
    """Renames, shares or gives away a project of yours."""
    return projects.change(site, user, id, request)


@router.delete("/projects/{id}", status_code=204)
def delete_project(id: str, site: CurrentSite, user: CurrentUser) -> None:
    """Deletes an empty project of yours, and the tokens that upload into it."""
    projects.delete(site, user, id)


@router.post(
    "/datasets/{id}/move",
    response_model=Warnings,
    responses={204: {"description": "There is nothing to warn of."}},
)
def move_dataset(
    id: str, request: DatasetMove, site: CurrentSite, user: CurrentUser
) -> Warnings | Response:
    """Moves it and its runs from a project that you own to one that you may edit."""
    moved = projects.move_dataset(site, user, id, request)
    return moved if moved.warnings else Response(status_code=204)


@router.post("/runs/{id}/move", status_code=204)
def move_run(id: str, request: Move, site: CurrentSite, user: CurrentUser) -> None:
    """Moves it from a project that you own to one that you may edit."""
    projects.move_run(site, user, id, request)
