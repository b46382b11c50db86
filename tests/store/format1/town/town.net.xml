<?xml version="1.0" encoding="UTF-8"?>

<net version="1.20" junctionCornerDetail="5" limitTurnSpeed="5.50" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="http://sumo.dlr.de/xsd/net_file.xsd">

    <location netOffset="0.00,0.00" convBoundary="0.00,0.00,320.00,200.00" origBoundary="0.00,0.00,320.00,200.00" projParameter="!"/>

    <edge id=":A0_0" function="internal">
        <lane id=":A0_0_0" index="0" speed="6.51" length="9.03" shape="98.40,107.20 98.05,104.75 97.00,103.00 95.25,101.95 92.80,101.60"/>
    </edge>
    <edge id=":A0_1" function="internal">
        <lane id=":A0_1_0" index="0" speed="13.89" length="14.40" shape="98.40,107.20 98.40,92.80"/>
    </edge>
    <edge id=":A0_2" function="internal">
        <lane id=":A0_2_0" index="0" speed="8.00" length="4.07" shape="98.40,107.20 98.95,103.35 99.04,103.20"/>
    </edge>
    <edge id=":A0_12" function="internal">
        <lane id=":A0_12_0" index="0" speed="8.00" length="10.13" shape="99.04,103.20 100.60,100.60 103.35,98.95 107.20,98.40"/>
    </edge>
    <edge id=":A0_3" function="internal">
        <lane id=":A0_3_0" index="0" speed="6.51" length="9.03" shape="107.20,101.60 104.75,101.95 103.00,103.00 101.95,104.75 101.60,107.20"/>
    </edge>
    <edge id=":A0_4" function="internal">
        <lane id=":A0_4_0" index="0" speed="13.89" length="14.40" shape="107.20,101.60 92.80,101.60"/>
    </edge>
    <edge id=":A0_5" function="internal">
        <lane id=":A0_5_0" index="0" speed="8.00" length="4.07" shape="107.20,101.60 103.35,101.05 103.20,100.96"/>
    </edge>
    <edge id=":A0_13" function="internal">
        <lane id=":A0_13_0" index="0" speed="8.00" length="10.13" shape="103.20,100.96 100.60,99.40 98.95,96.65 98.40,92.80"/>
    </edge>
    <edge id=":A0_6" function="internal">
        <lane id=":A0_6_0" index="0" speed="6.51" length="9.03" shape="101.60,92.80 101.95,95.25 103.00,97.00 104.75,98.05 107.20,98.40"/>
    </edge>
    <edge id=":A0_7" function="internal">
        <lane id=":A0_7_0" index="0" speed="13.89" length="14.40" shape="101.60,92.80 101.60,107.20"/>
    </edge>
    <edge id=":A0_8" function="internal">
        <lane id=":A0_8_0" index="0" speed="8.00" length="4.07" shape="101.60,92.80 101.05,96.65 100.96,96.80"/>
    </edge>
    <edge id=":A0_14" function="internal">
        <lane id=":A0_14_0" index="0" speed="8.00" length="10.13" shape="100.96,96.80 99.40,99.40 96.65,101.05 92.80,101.60"/>
    </edge>
    <edge id=":A0_9" function="internal">
        <lane id=":A0_9_0" index="0" speed="6.51" length="9.03" shape="92.80,98.40 95.25,98.05 97.00,97.00 98.05,95.25 98.40,92.80"/>
    </edge>
    <edge id=":A0_10" function="internal">
        <lane id=":A0_10_0" index="0" speed="13.89" length="14.40" shape="92.80,98.40 107.20,98.40"/>
    </edge>
    <edge id=":A0_11" function="internal">
        <lane id=":A0_11_0" index="0" speed="8.00" length="4.07" shape="92.80,98.40 96.65,98.95 96.80,99.04"/>
    </edge>
    <edge id=":A0_15" function="internal">
        <lane id=":A0_15_0" index="0" speed="8.00" length="10.13" shape="96.80,99.04 99.40,100.60 101.05,103.35 101.60,107.20"/>
    </edge>
    <edge id=":B0_0" function="internal">
        <lane id=":B0_0_0" index="0" speed="6.51" length="9.03" shape="218.40,107.20 218.05,104.75 217.00,103.00 215.25,101.95 212.80,101.60"/>
    </edge>
    <edge id=":B0_1" function="internal">
        <lane id=":B0_1_0" index="0" speed="13.89" length="14.40" shape="218.40,107.20 218.40,92.80"/>
    </edge>
    <edge id=":B0_2" function="internal">
        <lane id=":B0_2_0" index="0" speed="8.00" length="4.07" shape="218.40,107.20 218.95,103.35 219.04,103.20"/>
    </edge>
    <edge id=":B0_12" function="internal">
        <lane id=":B0_12_0" index="0" speed="8.00" length="10.13" shape="219.04,103.20 220.60,100.60 223.35,98.95 227.20,98.40"/>
    </edge>
    <edge id=":B0_3" function="internal">
        <lane id=":B0_3_0" index="0" speed="6.51" length="9.03" shape="227.20,101.60 224.75,101.95 223.00,103.00 221.95,104.75 221.60,107.20"/>
    </edge>
    <edge id=":B0_4" function="internal">
        <lane id=":B0_4_0" index="0" speed="13.89" length="14.40" shape="227.20,101.60 212.80,101.60"/>
    </edge>
    <edge id=":B0_5" function="internal">
        <lane id=":B0_5_0" index="0" speed="8.00" length="4.07" shape="227.20,101.60 223.35,101.05 223.20,100.96"/>
    </edge>
    <edge id=":B0_13" function="internal">
        <lane id=":B0_13_0" index="0" speed="8.00" length="10.13" shape="223.20,100.96 220.60,99.40 218.95,96.65 218.40,92.80"/>
    </edge>
    <edge id=":B0_6" function="internal">
        <lane id=":B0_6_0" index="0" speed="6.51" length="9.03" shape="221.60,92.80 221.95,95.25 223.00,97.00 224.75,98.05 227.20,98.40"/>
    </edge>
    <edge id=":B0_7" function="internal">
        <lane id=":B0_7_0" index="0" speed="13.89" length="14.40" shape="221.60,92.80 221.60,107.20"/>
    </edge>
    <edge id=":B0_8" function="internal">
        <lane id=":B0_8_0" index="0" speed="8.00" length="4.07" shape="221.60,92.80 221.05,96.65 220.96,96.80"/>
    </edge>
    <edge id=":B0_14" function="internal">
        <lane id=":B0_14_0" index="0" speed="8.00" length="10.13" shape="220.96,96.80 219.40,99.40 216.65,101.05 212.80,101.60"/>
    </edge>
    <edge id=":B0_9" function="internal">
        <lane id=":B0_9_0" index="0" speed="6.51" length="9.03" shape="212.80,98.40 215.25,98.05 217.00,97.00 218.05,95.25 218.40,92.80"/>
    </edge>
    <edge id=":B0_10" function="internal">
        <lane id=":B0_10_0" index="0" speed="13.89" length="14.40" shape="212.80,98.40 227.20,98.40"/>
    </edge>
    <edge id=":B0_11" function="internal">
        <lane id=":B0_11_0" index="0" speed="8.00" length="4.07" shape="212.80,98.40 216.65,98.95 216.80,99.04"/>
    </edge>
    <edge id=":B0_15" function="internal">
        <lane id=":B0_15_0" index="0" speed="8.00" length="10.13" shape="216.80,99.04 219.40,100.60 221.05,103.35 221.60,107.20"/>
    </edge>

    <edge id="A0B0" from="A0" to="B0" priority="-1">
        <lane id="A0B0_0" index="0" speed="13.89" length="105.60" shape="107.20,98.40 212.80,98.40"/>
    </edge>
    <edge id="A0bottom0" from="A0" to="bottom0" priority="-1">
        <lane id="A0bottom0_0" index="0" speed="13.89" length="92.80" shape="98.40,92.80 98.40,0.00"/>
    </edge>
    <edge id="A0left0" from="A0" to="left0" priority="-1">
        <lane id="A0left0_0" index="0" speed="13.89" length="92.80" shape="92.80,101.60 0.00,101.60"/>
    </edge>
    <edge id="A0top0" from="A0" to="top0" priority="-1">
        <lane id="A0top0_0" index="0" speed="13.89" length="92.80" shape="101.60,107.20 101.60,200.00"/>
    </edge>
    <edge id="B0A0" from="B0" to="A0" priority="-1">
        <lane id="B0A0_0" index="0" speed="13.89" length="105.60" shape="212.80,101.60 107.20,101.60"/>
    </edge>
    <edge id="B0bottom1" from="B0" to="bottom1" priority="-1">
        <lane id="B0bottom1_0" index="0" speed="13.89" length="92.80" shape="218.40,92.80 218.40,0.00"/>
    </edge>
    <edge id="B0right0" from="B0" to="right0" priority="-1">
        <lane id="B0right0_0" index="0" speed="13.89" length="92.80" shape="227.20,98.40 320.00,98.40"/>
    </edge>
    <edge id="B0top1" from="B0" to="top1" priority="-1">
        <lane id="B0top1_0" index="0" speed="13.89" length="92.80" shape="221.60,107.20 221.60,200.00"/>
    </edge>
    <edge id="bottom0A0" from="bottom0" to="A0" priority="-1">
        <lane id="bottom0A0_0" index="0" speed="13.89" length="92.80" shape="101.60,0.00 101.60,92.80"/>
    </edge>
    <edge id="bottom1B0" from="bottom1" to="B0" priority="-1">
        <lane id="bottom1B0_0" index="0" speed="13.89" length="92.80" shape="221.60,0.00 221.60,92.80"/>
    </edge>
    <edge id="left0A0" from="left0" to="A0" priority="-1">
        <lane id="left0A0_0" index="0" speed="13.89" length="92.80" shape="0.00,98.40 92.80,98.40"/>
    </edge>
    <edge id="right0B0" from="right0" to="B0" priority="-1">
        <lane id="right0B0_0" index="0" speed="13.89" length="92.80" shape="320.00,101.60 227.20,101.60"/>
    </edge>
    <edge id="top0A0" from="top0" to="A0" priority="-1">
        <lane id="top0A0_0" index="0" speed="13.89" length="92.80" shape="98.40,200.00 98.40,107.20"/>
    </edge>
    <edge id="top1B0" from="top1" to="B0" priority="-1">
        <lane id="top1B0_0" index="0" speed="13.89" length="92.80" shape="218.40,200.00 218.40,107.20"/>
    </edge>

    <tlLogic id="A0" type="static" programID="0" offset="0">
        <phase duration="42" state="GGgrrrGGgrrr"/>
        <phase duration="3"  state="yyyrrryyyrrr"/>
        <phase duration="42" state="rrrGGgrrrGGg"/>
        <phase duration="3"  state="rrryyyrrryyy"/>
    </tlLogic>
    <tlLogic id="B0" type="static" programID="0" offset="0">
        <phase duration="42" state="GGgrrrGGgrrr"/>
        <phase duration="3"  state="yyyrrryyyrrr"/>
        <phase duration="42" state="rrrGGgrrrGGg"/>
        <phase duration="3"  state="rrryyyrrryyy"/>
    </tlLogic>

    <junction id="A0" type="traffic_light" x="100.00" y="100.00" incLanes="top0A0_0 B0A0_0 bottom0A0_0 left0A0_0" intLanes=":A0_0_0 :A0_1_0 :A0_12_0 :A0_3_0 :A0_4_0 :A0_13_0 :A0_6_0 :A0_7_0 :A0_14_0 :A0_9_0 :A0_10_0 :A0_15_0" shape="96.80,107.20 103.20,107.20 103.64,104.98 104.20,104.20 104.98,103.64 105.98,103.31 107.20,103.20 107.20,96.80 104.98,96.36 104.20,95.80 103.64,95.02 103.31,94.02 103.20,92.80 96.80,92.80 96.36,95.02 95.80,95.80 95.02,96.36 94.02,96.69 92.80,96.80 92.80,103.20 95.02,103.64 95.80,104.20 96.36,104.98 96.69,105.98">
        <request index="0"  response="000000000000" foes="000100010000" cont="0"/>
        <request index="1"  response="100000100000" foes="111100110000" cont="0"/>
        <request index="2"  response="100011100000" foes="110111110000" cont="1"/>
        <request index="3"  response="000010000000" foes="100010000000" cont="0"/>
        <request index="4"  response="000110000111" foes="100110000111" cont="0"/>
        <request index="5"  response="111110000110" foes="111110000110" cont="1"/>
        <request index="6"  response="000000000000" foes="010000000100" cont="0"/>
        <request index="7"  response="100000100000" foes="110000111100" cont="0"/>
        <request index="8"  response="100000100111" foes="110000110111" cont="1"/>
        <request index="9"  response="000000000010" foes="000000100010" cont="0"/>
        <request index="10" response="000111000110" foes="000111100110" cont="0"/>
        <request index="11" response="000110011110" foes="000110111110" cont="1"/>
    </junction>
    <junction id="B0" type="traffic_light" x="220.00" y="100.00" incLanes="top1B0_0 right0B0_0 bottom1B0_0 A0B0_0" intLanes=":B0_0_0 :B0_1_0 :B0_12_0 :B0_3_0 :B0_4_0 :B0_13_0 :B0_6_0 :B0_7_0 :B0_14_0 :B0_9_0 :B0_10_0 :B0_15_0" shape="216.80,107.20 223.20,107.20 223.64,104.98 224.20,104.20 224.98,103.64 225.98,103.31 227.20,103.20 227.20,96.80 224.98,96.36 224.20,95.80 223.64,95.02 223.31,94.02 223.20,92.80 216.80,92.80 216.36,95.02 215.80,95.80 215.02,96.36 214.02,96.69 212.80,96.80 212.80,103.20 215.02,103.64 215.80,104.20 216.36,104.98 216.69,105.98">
        <request index="0"  response="000000000000" foes="000100010000" cont="0"/>
        <request index="1"  response="100000100000" foes="111100110000" cont="0"/>
        <request index="2"  response="100011100000" foes="110111110000" cont="1"/>
        <request index="3"  response="000010000000" foes="100010000000" cont="0"/>
        <request index="4"  response="000110000111" foes="100110000111" cont="0"/>
        <request index="5"  response="011110000110" foes="111110000110" cont="1"/>
        <request index="6"  response="000000000000" foes="010000000100" cont="0"/>
        <request index="7"  response="100000100000" foes="110000111100" cont="0"/>
        <request index="8"  response="100000100111" foes="110000110111" cont="1"/>
        <request index="9"  response="000000000010" foes="000000100010" cont="0"/>
        <request index="10" response="000111000110" foes="000111100110" cont="0"/>
        <request index="11" response="000110111110" foes="000110111110" cont="1"/>
    </junction>
    <junction id="bottom0" type="dead_end" x="100.00" y="0.00" incLanes="A0bottom0_0" intLanes="" shape="100.00,0.00 96.80,0.00 100.00,0.00" fringe="outer"/>
    <junction id="bottom1" type="dead_end" x="220.00" y="0.00" incLanes="B0bottom1_0" intLanes="" shape="220.00,0.00 216.80,0.00 220.00,0.00" fringe="outer"/>
    <junction id="left0" type="dead_end" x="0.00" y="100.00" incLanes="A0left0_0" intLanes="" shape="0.00,100.00 0.00,103.20 0.00,100.00" fringe="outer"/>
    <junction id="right0" type="dead_end" x="320.00" y="100.00" incLanes="B0right0_0" intLanes="" shape="320.00,100.00 320.00,96.80 320.00,100.00" fringe="outer"/>
    <junction id="top0" type="dead_end" x="100.00" y="200.00" incLanes="A0top0_0" intLanes="" shape="100.00,200.00 103.20,200.00 100.00,200.00" fringe="outer"/>
    <junction id="top1" type="dead_end" x="220.00" y="200.00" incLanes="B0top1_0" intLanes="" shape="220.00,200.00 223.20,200.00 220.00,200.00" fringe="outer"/>

    <junction id=":A0_12_0" type="internal" x="99.04" y="103.20" incLanes=":A0_2_0 bottom0A0_0" intLanes=":A0_4_0 :A0_5_0 :A0_6_0 :A0_7_0 :A0_10_0 :A0_11_0"/>
    <junction id=":A0_13_0" type="internal" x="103.20" y="100.96" incLanes=":A0_5_0 left0A0_0" intLanes=":A0_1_0 :A0_2_0 :A0_7_0 :A0_8_0 :A0_9_0 :A0_10_0"/>
    <junction id=":A0_14_0" type="internal" x="100.96" y="96.80" incLanes=":A0_8_0 top0A0_0" intLanes=":A0_0_0 :A0_1_0 :A0_4_0 :A0_5_0 :A0_10_0 :A0_11_0"/>
    <junction id=":A0_15_0" type="internal" x="96.80" y="99.04" incLanes=":A0_11_0 B0A0_0" intLanes=":A0_1_0 :A0_2_0 :A0_3_0 :A0_4_0 :A0_7_0 :A0_8_0"/>
    <junction id=":B0_12_0" type="internal" x="219.04" y="103.20" incLanes=":B0_2_0 bottom1B0_0" intLanes=":B0_4_0 :B0_5_0 :B0_6_0 :B0_7_0 :B0_10_0 :B0_11_0"/>
    <junction id=":B0_13_0" type="internal" x="223.20" y="100.96" incLanes=":B0_5_0 A0B0_0" intLanes=":B0_1_0 :B0_2_0 :B0_7_0 :B0_8_0 :B0_9_0 :B0_10_0"/>
    <junction id=":B0_14_0" type="internal" x="220.96" y="96.80" incLanes=":B0_8_0 top1B0_0" intLanes=":B0_0_0 :B0_1_0 :B0_4_0 :B0_5_0 :B0_10_0 :B0_11_0"/>
    <junction id=":B0_15_0" type="internal" x="216.80" y="99.04" incLanes=":B0_11_0 right0B0_0" intLanes=":B0_1_0 :B0_2_0 :B0_3_0 :B0_4_0 :B0_7_0 :B0_8_0"/>

    <connection from="A0B0" to="B0bottom1" fromLane="0" toLane="0" via=":B0_9_0" tl="B0" linkIndex="9" dir="r" state="o"/>
    <connection from="A0B0" to="B0right0" fromLane="0" toLane="0" via=":B0_10_0" tl="B0" linkIndex="10" dir="s" state="o"/>
    <connection from="A0B0" to="B0top1" fromLane="0" toLane="0" via=":B0_11_0" tl="B0" linkIndex="11" dir="l" state="o"/>
    <connection from="B0A0" to="A0top0" fromLane="0" toLane="0" via=":A0_3_0" tl="A0" linkIndex="3" dir="r" state="o"/>
    <connection from="B0A0" to="A0left0" fromLane="0" toLane="0" via=":A0_4_0" tl="A0" linkIndex="4" dir="s" state="o"/>
    <connection from="B0A0" to="A0bottom0" fromLane="0" toLane="0" via=":A0_5_0" tl="A0" linkIndex="5" dir="l" state="o"/>
    <connection from="bottom0A0" to="A0B0" fromLane="0" toLane="0" via=":A0_6_0" tl="A0" linkIndex="6" dir="r" state="O"/>
    <connection from="bottom0A0" to="A0top0" fromLane="0" toLane="0" via=":A0_7_0" tl="A0" linkIndex="7" dir="s" state="O"/>
    <connection from="bottom0A0" to="A0left0" fromLane="0" toLane="0" via=":A0_8_0" tl="A0" linkIndex="8" dir="l" state="o"/>
    <connection from="bottom1B0" to="B0right0" fromLane="0" toLane="0" via=":B0_6_0" tl="B0" linkIndex="6" dir="r" state="O"/>
    <connection from="bottom1B0" to="B0top1" fromLane="0" toLane="0" via=":B0_7_0" tl="B0" linkIndex="7" dir="s" state="O"/>
    <connection from="bottom1B0" to="B0A0" fromLane="0" toLane="0" via=":B0_8_0" tl="B0" linkIndex="8" dir="l" state="o"/>
    <connection from="left0A0" to="A0bottom0" fromLane="0" toLane="0" via=":A0_9_0" tl="A0" linkIndex="9" dir="r" state="o"/>
    <connection from="left0A0" to="A0B0" fromLane="0" toLane="0" via=":A0_10_0" tl="A0" linkIndex="10" dir="s" state="o"/>
    <connection from="left0A0" to="A0top0" fromLane="0" toLane="0" via=":A0_11_0" tl="A0" linkIndex="11" dir="l" state="o"/>
    <connection from="right0B0" to="B0top1" fromLane="0" toLane="0" via=":B0_3_0" tl="B0" linkIndex="3" dir="r" state="o"/>
    <connection from="right0B0" to="B0A0" fromLane="0" toLane="0" via=":B0_4_0" tl="B0" linkIndex="4" dir="s" state="o"/>
    <connection from="right0B0" to="B0bottom1" fromLane="0" toLane="0" via=":B0_5_0" tl="B0" linkIndex="5" dir="l" state="o"/>
    <connection from="top0A0" to="A0left0" fromLane="0" toLane="0" via=":A0_0_0" tl="A0" linkIndex="0" dir="r" state="O"/>
    <connection from="top0A0" to="A0bottom0" fromLane="0" toLane="0" via=":A0_1_0" tl="A0" linkIndex="1" dir="s" state="O"/>
    <connection from="top0A0" to="A0B0" fromLane="0" toLane="0" via=":A0_2_0" tl="A0" linkIndex="2" dir="l" state="o"/>
    <connection from="top1B0" to="B0A0" fromLane="0" toLane="0" via=":B0_0_0" tl="B0" linkIndex="0" dir="r" state="O"/>
    <connection from="top1B0" to="B0bottom1" fromLane="0" toLane="0" via=":B0_1_0" tl="B0" linkIndex="1" dir="s" state="O"/>
    <connection from="top1B0" to="B0right0" fromLane="0" toLane="0" via=":B0_2_0" tl="B0" linkIndex="2" dir="l" state="o"/>

    <connection from=":A0_0" to="A0left0" fromLane="0" toLane="0" dir="r" state="M"/>
    <connection from=":A0_1" to="A0bottom0" fromLane="0" toLane="0" dir="s" state="M"/>
    <connection from=":A0_2" to="A0B0" fromLane="0" toLane="0" via=":A0_12_0" dir="l" state="m"/>
    <connection from=":A0_12" to="A0B0" fromLane="0" toLane="0" dir="l" state="M"/>
    <connection from=":A0_3" to="A0top0" fromLane="0" toLane="0" dir="r" state="M"/>
    <connection from=":A0_4" to="A0left0" fromLane="0" toLane="0" dir="s" state="M"/>
    <connection from=":A0_5" to="A0bottom0" fromLane="0" toLane="0" via=":A0_13_0" dir="l" state="m"/>
    <connection from=":A0_13" to="A0bottom0" fromLane="0" toLane="0" dir="l" state="M"/>
    <connection from=":A0_6" to="A0B0" fromLane="0" toLane="0" dir="r" state="M"/>
    <connection from=":A0_7" to="A0top0" fromLane="0" toLane="0" dir="s" state="M"/>
    <connection from=":A0_8" to="A0left0" fromLane="0" toLane="0" via=":A0_14_0" dir="l" state="m"/>
    <connection from=":A0_14" to="A0left0" fromLane="0" toLane="0" dir="l" state="M"/>
    <connection from=":A0_9" to="A0bottom0" fromLane="0" toLane="0" dir="r" state="M"/>
    <connection from=":A0_10" to="A0B0" fromLane="0" toLane="0" dir="s" state="M"/>
    <connection from=":A0_11" to="A0top0" fromLane="0" toLane="0" via=":A0_15_0" dir="l" state="m"/>
    <connection from=":A0_15" to="A0top0" fromLane="0" toLane="0" dir="l" state="M"/>
    <connection from=":B0_0" to="B0A0" fromLane="0" toLane="0" dir="r" state="M"/>
    <connection from=":B0_1" to="B0bottom1" fromLane="0" toLane="0" dir="s" state="M"/>
    <connection from=":B0_2" to="B0right0" fromLane="0" toLane="0" via=":B0_12_0" dir="l" state="m"/>
    <connection from=":B0_12" to="B0right0" fromLane="0" toLane="0" dir="l" state="M"/>
    <connection from=":B0_3" to="B0top1" fromLane="0" toLane="0" dir="r" state="M"/>
    <connection from=":B0_4" to="B0A0" fromLane="0" toLane="0" dir="s" state="M"/>
    <connection from=":B0_5" to="B0bottom1" fromLane="0" toLane="0" via=":B0_13_0" dir="l" state="m"/>
    <connection from=":B0_13" to="B0bottom1" fromLane="0" toLane="0" dir="l" state="M"/>
    <connection from=":B0_6" to="B0right0" fromLane="0" toLane="0" dir="r" state="M"/>
    <connection from=":B0_7" to="B0top1" fromLane="0" toLane="0" dir="s" state="M"/>
    <connection from=":B0_8" to="B0A0" fromLane="0" toLane="0" via=":B0_14_0" dir="l" state="m"/>
    <connection from=":B0_14" to="B0A0" fromLane="0" toLane="0" dir="l" state="M"/>
    <connection from=":B0_9" to="B0bottom1" fromLane="0" toLane="0" dir="r" state="M"/>
    <connection from=":B0_10" to="B0right0" fromLane="0" toLane="0" dir="s" state="M"/>
    <connection from=":B0_11" to="B0top1" fromLane="0" toLane="0" via=":B0_15_0" dir="l" state="m"/>
    <connection from=":B0_15" to="B0top1" fromLane="0" toLane="0" dir="l" state="M"/>

</net>
