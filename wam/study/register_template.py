"""The synthetic asset register, list of projects and yearly budgets that `wam init` writes."""

REGISTER = """\
# Synthetic: every asset and figure here is invented. The buses are those of --case kundur.
asset,type,installed,condition,region,bus,replacement cost,refurbishment cost
Alder T1,132 kV transformer,1966,very poor,North,5,1250000,320000
Alder T2,132 kV transformer,1998,good,North,5,1250000,320000
Alder CB1,132 kV outdoor air-insulated circuit breaker,1968,very poor,North,5,175000,70000
Alder CB2,132 kV outdoor air-insulated circuit breaker,2009,good,North,5,175000,45000
Alder CB3,33 kV indoor gas-insulated circuit breaker,2015,good,North,5,100000,25000
Birch T1,33 kV transformer,1964,poor,North,6,400000,90000
Birch T2,33 kV transformer,1991,normal,North,6,400000,90000
Birch CB1,33 kV outdoor air-insulated circuit breaker,1971,very poor,North,6,80000,35000
Birch CB2,33 kV outdoor air-insulated circuit breaker,1995,normal,North,6,80000,20000
Birch CB3,11 kV primary circuit breaker,1988,normal,North,6,35000,9000
Cedar T1,132 kV transformer,1972,poor,North,7,1200000,280000
Cedar T2,132 kV transformer,2004,good,North,7,1200000,280000
Cedar CB1,132 kV indoor gas-insulated circuit breaker,2001,normal,North,7,770000,190000
Cedar CB2,132 kV outdoor air-insulated circuit breaker,1975,poor,North,7,170000,40000
Cedar CB3,11 kV primary circuit breaker,1969,very poor,North,7,28000,12000
Cedar RMU1,11 kV ring main unit,2012,good,North,7,15000,4000
Damson T1,33 kV transformer,2018,new,North,7,400000,100000
Damson CB1,33 kV indoor air-insulated circuit breaker,1984,normal,North,7,66000,16000
Damson CB2,11 kV primary circuit breaker,1993,fair,North,7,35000,9000
Damson S1,33 kV switch,1999,good,North,7,47000,12000
Elm T1,132 kV transformer,1987,normal,South,9,1200000,300000
Elm T2,132 kV transformer,2011,good,South,9,1200000,300000
Elm CB1,132 kV outdoor air-insulated circuit breaker,1970,very poor,South,9,165000,60000
Elm CB2,132 kV outdoor gas-insulated circuit breaker,2016,good,South,9,770000,190000
Elm CB3,33 kV outdoor air-insulated circuit breaker,1979,poor,South,9,82000,15000
Fir T1,33 kV transformer,1961,very poor,South,10,290000,140000
Fir T2,33 kV transformer,2002,good,South,10,400000,100000
Fir CB1,33 kV indoor air-insulated circuit breaker,1990,normal,South,10,66000,16000
Fir CB2,11 kV primary circuit breaker,2006,good,South,10,35000,9000
Fir RMU1,11 kV ring main unit,1974,poor,South,10,15000,4000
Hazel T1,66 kV transformer,1983,poor,South,8,610000,130000
Hazel T2,66 kV transformer,2008,good,South,8,610000,150000
Hazel CB1,66 kV outdoor air-insulated circuit breaker,1977,fair,South,8,210000,50000
Hazel CB2,66 kV outdoor air-insulated circuit breaker,1997,normal,South,8,210000,50000
Hazel CB3,11 kV primary circuit breaker,2020,new,South,8,35000,9000
Larch T1,33 kV transformer,1976,fair,South,11,400000,100000
Larch T2,11 kV transformer,1981,normal,South,11,14000,0
Larch CB1,33 kV outdoor air-insulated circuit breaker,2003,good,South,11,80000,20000
Larch CB2,11 kV secondary circuit breaker,1986,fair,South,11,10000,2500
Larch S1,11 kV switch,2013,good,South,11,8000,2000
"""

PROJECTS = """\
# Synthetic: every project and figure here is invented. Each benefit is a sum of money that comes once.
project,cost,benefit,low,high,deadline,needs,alternative group,region
Alder protection upgrade,120000,310000,220000,380000,2028,,,North
Birch new transformer,420000,690000,480000,900000,,,Birch,North
Birch transformer refit,140000,330000,190000,420000,,,Birch,North
Cedar breakers,260000,340000,270000,430000,,,,North
Cedar automation,90000,280000,150000,390000,,Cedar breakers,,North
Damson flood wall,310000,250000,40000,700000,,,,North
Elm busbar,380000,610000,500000,720000,2029,,,South
Elm remote control,70000,160000,110000,200000,,Elm busbar,,South
Fir second feeder,450000,540000,300000,760000,,,Fir,South
Fir standby generator,180000,290000,210000,350000,,,Fir,South
Hazel gas monitoring,45000,130000,60000,210000,2027,,,South
Larch control room,230000,170000,120000,220000,,,,South
"""

YEARS = """\
# Synthetic: each year's money, sized for register.csv.
year,total
2027,500000
2028,450000
2029,400000
2030,350000
2031,300000
"""
