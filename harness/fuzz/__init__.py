"""`pipecert fuzz`: search category configurations, guided by the coverage of a team's code."""
