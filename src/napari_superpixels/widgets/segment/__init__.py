"""The Segment widget, and the same from the console.

`Settings` names layers and choices. A `Plan` turns them into arrays that any thread may read,
`compute` yields its frames, and `Results` makes layers of those.
"""
