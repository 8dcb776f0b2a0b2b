"""What a run gives to a paper."""

from fastapi import APIRouter

router = APIRouter(tags=["Publishing"])
